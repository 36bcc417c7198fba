"""The product's files that its checks run, followed through package scripts, make targets and shell scripts."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from shiftline.ecosystems import ECOSYSTEMS
from shiftline.shell.parsing import Invocation, invocations

_INTERPRETERS = re.compile(r"(ba|z|da)?sh|node|tsx|ts-node|ruby|perl|python[\d.]*|source|\.")
_RULE = re.compile(r"^([\w./ -]+):(?!=)(.*)\n((?:\t.*\n?)*)", re.MULTILINE)
_MOST_SCRIPTS = 200


def files_run_by(commands: Iterable[str], read: Callable[[str], str | None], folder: str = "") -> set[str]:
    """The paths that `commands` run. `read` reads a file of the base. A path that ends in `/` is a Python package."""
    found: set[str] = set()
    pending = list(commands)
    seen: set[str] = set()
    while pending and len(seen) < _MOST_SCRIPTS:
        script = pending.pop()
        if script in seen:
            continue
        seen.add(script)
        for start in dict.fromkeys(["", folder]):
            for name in _programs(script):
                path = posixpath.join(start, name)
                found.add(path)
                text = "" if name.endswith("/") else read(path) or ""
                if name.endswith(".sh") or re.match(r"#!.*sh\b", text):
                    pending.append(text)
            for call in invocations(script):
                pending += _scripts_behind(call, read, start)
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
    """The commands of the package script or make target that a call names."""
    words = [word for word in call.arguments if not word.startswith("-")]
    for packages in (ecosystem.packages for ecosystem in ECOSYSTEMS):
        if packages.scripts and call.program in packages.programs:
            return packages.scripts.named(read(posixpath.join(folder, packages.scripts.manifest)) or "", words)
    if call.program == "make":
        rules = _RULE.findall(read(posixpath.join(folder, "Makefile")) or "")
        chosen = [rule for rule in rules if set(rule[0].split()) & set(words)] if words else rules[:1]
        recipes = [re.sub(r"(?m)^\t[@+-]*", "", recipe) for _, _, recipe in chosen]
        return [*recipes, *(f"make {needs}" for _, needs, _ in chosen if needs.strip())]
    return []
