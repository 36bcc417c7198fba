"""Finds where the operator's tools really live, so that the sandbox can be shown those folders and no others."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path

from shiftline.ecosystems import ECOSYSTEMS, every
from shiftline.log import log
from shiftline.sandbox.visible import SYSTEM, SYSTEM_PATH

_VERSION = "0123456789."
_RUNTIMES = [ecosystem.packages.runtime for ecosystem in ECOSYSTEMS]
_RUNS_ON = {tool: ecosystem.packages.runtime for ecosystem in ECOSYSTEMS for tool in ecosystem.discovery.tools}
_HOMES = dict(every(lambda ecosystem: ecosystem.discovery.homes.items()))


def programs_in(commands: Iterable[str]) -> list[str]:
    """The programs that shell commands look for on the path, and the product's own wrappers of known tools."""
    start = r"""(?:^|[;&|(!])\s*(?:\w+=(?:"[^"]*"|'[^']*'|\S)*\s+)*"""
    wrapper = rf"(?:\./(?=(?:{'|'.join(_RUNS_ON)})\b))?"
    found = (name for command in commands for name in re.findall(rf"{start}{wrapper}([\w.+-]+)(?=\s|$|\))", command))
    return list(dict.fromkeys(found))


def provided_by(languages: Collection[str]) -> set[str]:
    """The programs that come with these languages of `[toolchain]`."""
    return {
        program
        for ecosystem in ECOSYSTEMS
        if ecosystem.runtime and ecosystem.runtime.name in languages
        for program in (ecosystem.packages.runtime, *ecosystem.runtime.programs)
    }


def resolve(tools: Iterable[str], folder: Path, languages: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """`boundary.readable` and `boundary.path` for these programs, as they are found from `folder`.

    The host's own copies of the `languages` under `[toolchain]` are left out.
    """
    readable: list[Path] = []
    path: list[Path] = []
    wanted = [name for tool in tools for name in (_RUNS_ON.get(tool), tool) if name]
    provided = provided_by(languages)
    for tool in dict.fromkeys(wanted):
        program = shutil.which(tool)
        if program is None or tool in provided:
            continue
        home = _home_of(tool, folder)
        if home and not _is_shared(home):
            readable.append(home)
            path.append(home / "bin")
        if not any((known / tool).exists() for known in path) and (tool in _HOMES.keys() - _RUNTIMES or not home):
            shown, searched = _installation(Path(program))
            readable += shown
            path.append(searched)
    outside = [place for place in dict.fromkeys(readable) if not any(map(place.is_relative_to, SYSTEM))]
    outermost = [place for place in outside if not any(other in place.parents for other in outside)]
    return list(map(_tilde, outermost)), [
        _tilde(place) for place in dict.fromkeys(path) if str(place) not in SYSTEM_PATH
    ]


def _home_of(tool: str, folder: Path) -> Path | None:
    """Ask a tool where it is installed, since a version manager puts only a shim on the path."""
    homes = {program.rstrip(_VERSION): script for program, script in _HOMES.items()}
    if not (script := homes.get(tool.rstrip(_VERSION))):
        return None
    command = ["/bin/sh", "-c", script, tool]
    try:
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=20, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.debug("%s did not say where it is installed: %s", tool, error)
        return None
    return Path(said.stdout.strip()).resolve() if said.returncode == 0 and said.stdout.startswith("/") else None


def _installation(program: Path) -> tuple[list[Path], Path]:
    """What to show of a program, and the folder in which to find it.

    A link that is shown alone becomes a copy of its target, and a script then cannot find the files beside it. So the
    program is found at its real place, or else the link's whole folder is shown.
    """
    real = program.resolve()
    package = _package_of(real)
    if package is None:
        return [program], program.parent
    if real.name == program.name:
        return [package], real.parent
    if _is_shared(program.parent.resolve()):
        return [program, package], program.parent
    # The link may lead through another one, as it does to a package that was installed from a folder.
    first_target = Path(os.path.normpath(program.parent / program.readlink())) if program.is_symlink() else real
    return [program.parent, package, _package_of(first_target) or package], program.parent


def _package_of(program: Path) -> Path | None:
    """The installation that a program is part of, unless that folder holds other things too."""
    for folder in program.parents:
        if re.search(r"/node_modules/(@[^/]+/)?[^/]+$", str(folder)):
            return folder
    prefix = program.parent.parent
    return prefix if program.parent.name == "bin" and not _is_shared(prefix) else None


def _is_shared(folder: Path) -> bool:
    home = Path.home().resolve()
    return home.is_relative_to(folder) or folder in (home / ".local", home / ".cargo", home / "go")


def _tilde(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
