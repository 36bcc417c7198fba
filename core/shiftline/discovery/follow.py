"""Follows a command through make, other task runners and the product's shell scripts to the tools that it runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from shiftline.ecosystems import ECOSYSTEMS
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.shell.calls import UNKNOWN, Call, parse, values, without
from shiftline.shell.paths import join

_DEEPEST = 5
_SHELLS = ("sh", "bash", "zsh")


def followed(files: ProductFiles, call: Call, depth: int = 0) -> Iterator[Call]:
    """The commands that this one comes down to. One that cannot be followed is given as it is."""
    inner = _inner(files, call) if depth < _DEEPEST else []
    if not inner:
        yield call
    for command in inner:
        yield from followed(files, command, depth + 1)


def _inner(files: ProductFiles, call: Call) -> list[Call]:
    if call.program == "make":
        return make_calls(files, call)
    for ecosystem in ECOSYSTEMS:
        if (inner := ecosystem.discovery.follow(files, call)) is not None:
            return inner
    if call.program in _SHELLS and "-c" in call.args:
        return parse(call.subcommand, call)
    path = join(call.folder, call.subcommand if call.program in _SHELLS else call.words[0])
    if path in files:
        script = files.text(path)
        if call.program in _SHELLS or path.endswith(".sh") or re.match(r"#!.*\b(ba|z)?sh\b", script):
            return parse(script, call)
    return []


@dataclass
class MakeRule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class Makefile:
    def __init__(self, files: ProductFiles, folder: str) -> None:
        self.rules: dict[str, MakeRule] = {}
        self.variables = {"MAKE": "make", "CURDIR": ".", "PWD": "."}
        text = "".join(files.text(join(folder, name)) for name in ("GNUmakefile", "Makefile", "makefile"))
        current: list[MakeRule] = []
        for line in re.sub(r"\\\n\s*", " ", text).splitlines():
            if line.startswith("\t"):
                for rule in current:
                    rule.recipe.append(line.strip())
            elif assignment := re.match(r"(?:export\s+)?([\w.-]+)\s*[:?]*=\s*([^#]*)", line):
                self.variables.setdefault(assignment[1], assignment[2].strip())
            elif heading := re.match(r"([^#:=]+?)\s*::?([^#=;]*)(?:;(.*)|#.*)?$", line):
                current = [self.rules.setdefault(name, MakeRule()) for name in self.expanded(heading[1]).split()]
                for rule in current:
                    rule.prerequisites += self.expanded(heading[2]).split()
                    rule.recipe += [heading[3].strip()] if heading[3] else []

    def expanded(self, text: str) -> str:
        """Fill in variables. The result of one of make's functions is unknown."""

        def value_of(match: re.Match[str]) -> str:
            return "\1" if " " in match[1] else self.variables.get(match[1], "").replace("$$", "\0")

        text = text.replace("$$", "\0")
        for _ in range(8):
            text = re.sub(r"\$[({]([^(){}]*)[)}]", value_of, text[:10_000])
        return text.replace("\0", "$").replace("\1", UNKNOWN)

    def recipe(self, target: str, seen: set[str]) -> list[str]:
        if target in seen or target not in self.rules:
            return []
        seen.add(target)
        rule = self.rules[target]
        earlier = [line for prerequisite in rule.prerequisites for line in self.recipe(prerequisite, seen)]
        return [*earlier, *(self.expanded(line).lstrip("@+-") for line in rule.recipe)]


def make_calls(files: ProductFiles, call: Call) -> list[Call]:
    folder = join(call.folder, next(iter(values(call.args, "-C", "--directory")), ""))
    makefile = Makefile(files, folder)
    words = [word for word in without(call.args, valued="-C|--directory|-f") if not word.startswith("-")]
    makefile.variables |= {word.partition("=")[0]: word.partition("=")[2] for word in words if "=" in word}
    first = [name for name in makefile.rules if not name.startswith(".")][:1]
    targets = [word for word in words if "=" not in word] or makefile.variables.get(".DEFAULT_GOAL", "").split()
    seen: set[str] = set()
    lines = [line for target in targets or first for line in makefile.recipe(target, seen)]
    return [inner for line in lines for inner in parse(line, replace(call, folder=folder))]
