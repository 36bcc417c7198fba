"""The product's files that its checks run, followed through package scripts, make targets and shell scripts."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from shiftline.ecosystems import ECOSYSTEMS
from shiftline.shell.make import Makefile
from shiftline.shell.parsing import Invocation, invocations

_INTERPRETERS = re.compile(r"(ba|z|da)?sh|node|tsx|ts-node|ruby|perl|python[\d.]*|source|\.")
_MOST_SCRIPTS = 200


def files_run_by(
    commands: Iterable[str], paths: Collection[str], read: Callable[[str], str | None], folder: str = ""
) -> set[str]:
    """The paths that `commands` run. A path that ends in `/` is a Python package.

    `read` reads a file of the base. `paths` are those of the base and the change, which a pattern may pull in.
    """
    found: set[str] = set()
    pending = list(commands)
    folders = dict.fromkeys(["", folder])
    seen: set[str] = set()
    while pending and len(seen) < _MOST_SCRIPTS:
        script = pending.pop()
        if script in seen:
            continue
        seen.add(script)
        for start in list(folders):
            for name in _programs(script):
                path = posixpath.join(start, name)
                found.add(path)
                text = "" if name.endswith("/") else read(path) or ""
                if name.endswith(".sh") or re.match(r"#!.*sh\b", text):
                    pending.append(text)
            for call in invocations(script):
                pending += _scripts_behind(call, read, start)
                if call.program == "make":
                    makefile = Makefile.called_with(call.arguments, paths, lambda path: read(path) or "", start)
                    found |= makefile.files
                    pending += makefile.commands()
                    if makefile.files & set(paths):
                        folders[makefile.folder] = None
    return found


def _programs(script: str) -> Iterator[str]:
    for module in re.findall(r"python[\d.]* -m (\w+)", script):
        yield from (f"{module}.py", f"{module}/")
    words = [word.removeprefix("./") for word in re.findall(r"[\w./-]+", script)]
    for call in invocations(script):
        yield from (word for word in words if word.rpartition("/")[2] == call.program)
        if _INTERPRETERS.fullmatch(call.program):
            yield next((word for word in call.arguments if not word.startswith("-")), "").removeprefix("./")


def _scripts_behind(call: Invocation, read: Callable[[str], str | None], folder: str) -> list[str]:
    """The commands of the package script that a call names."""
    words = [word for word in call.arguments if not word.startswith("-")]
    for packages in (ecosystem.packages for ecosystem in ECOSYSTEMS):
        if packages.scripts and call.program in packages.programs:
            return packages.scripts.named(read(posixpath.join(folder, packages.scripts.manifest)) or "", words)
    return []
