"""Reads a makefile, with the files that it includes, far enough to say which commands a target runs."""

import fnmatch
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

from shiftline.shell.calls import UNKNOWN, values, without
from shiftline.shell.paths import join

_READS_A_FILE = re.compile(r"(?:\$\((?:shell +)?cat +|\$\(file +< *|`cat +)((?:\$\(\w+\)|[\w./-])+)")
_MOST_FILES = 200


@dataclass
class MakeRule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class Makefile:
    """The makefile of `folder`, or those `named`. `files` are all that it is made of, or would be if they existed."""

    def __init__(
        self, paths: Collection[str], read: Callable[[str], str], folder: str, named: Sequence[str] = ()
    ) -> None:
        self._paths, self._read = paths, read
        self.folder = folder
        self.files: set[str] = set()
        self.goals: list[str] = []
        self.rules: dict[str, MakeRule] = {}
        self.variables = {"MAKE": "make", "CURDIR": ".", "PWD": "."}
        for name in named or ("GNUmakefile", "Makefile", "makefile"):
            self._include(name)

    @classmethod
    def called_with(cls, args: Sequence[str], paths: Collection[str], read: Callable[[str], str], folder: str) -> Self:
        """The makefile as `make` sees it when it runs in `folder` with these arguments."""
        folder = join(folder, next(iter(values(args, "-C", "--directory")), ""))
        makefile = cls(paths, read, folder, values(args, "-f", "--file", "--makefile"))
        words = [word for word in without(args, valued="-C|--directory|-f|--(make)?file") if not word.startswith("-")]
        makefile.variables |= {word.partition("=")[0]: word.partition("=")[2] for word in words if "=" in word}
        makefile.goals = [word for word in words if "=" not in word]
        return makefile

    def commands(self) -> list[str]:
        """What it runs for its goals, or for the default one."""
        first = [name for name in self.rules if not name.startswith(".")][:1]
        seen: set[str] = set()
        goals = self.goals or self.variables.get(".DEFAULT_GOAL", "").split() or first
        return [line for goal in goals for line in self.recipe(goal, seen)]

    def _include(self, name: str) -> None:
        pattern = join(self.folder, name.replace(UNKNOWN, "*"))
        is_a_pattern = bool(set(pattern) & set("*?[") and re.search(r"\w", name.replace(UNKNOWN, "")))
        for path in sorted(fnmatch.filter(self._paths, pattern)) if is_a_pattern else [pattern]:
            if path not in self.files and len(self.files) < _MOST_FILES:
                self.files.add(path)
                self._parse(self._read(path))

    def _parse(self, text: str) -> None:
        self.files.update(join(self.folder, self.expanded(name)) for name in _READS_A_FILE.findall(text))
        current: list[MakeRule] = []
        for line in re.sub(r"\\\n\s*", " ", text).splitlines():
            if line.startswith("\t"):
                for rule in current:
                    rule.recipe.append(line.strip())
            elif included := re.match(r" *[-s]?include\s+([^#]*)", line):
                for name in self.expanded(included[1]).split():
                    self._include(name)
            elif assignment := re.match(r"(?:export\s+)?([\w.-]+)\s*[:?]*=\s*([^#]*)", line):
                self.variables.setdefault(assignment[1], assignment[2].strip())
            elif heading := re.match(r"([^#:=]+?)\s*::?([^#=;]*)(?:;(.*)|#.*)?$", line):
                current = [self.rules.setdefault(name, MakeRule()) for name in self.expanded(heading[1]).split()]
                for rule in current:
                    rule.prerequisites += self.expanded(heading[2]).split()
                    rule.recipe += [heading[3].strip()] if heading[3] else []

    def expanded(self, text: str) -> str:
        """Fill in variables. The result of one of make's functions is unknown, and `wildcard` gives its pattern."""

        def value_of(match: re.Match[str]) -> str:
            if match[1].startswith("wildcard "):
                return match[1].removeprefix("wildcard ")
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
