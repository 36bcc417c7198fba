"""What the ecosystems share to describe their migration tools."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Applied(NamedTuple):
    """A command that has applied a `number` of migrations, whose `files` are given with their text.

    `read` gives the text of a file, from the folder in which the command runs.
    """

    command: str
    number: int
    files: Mapping[str, str]
    read: Callable[[str], str | None]


class Link(NamedTuple):
    """A migration's own `name`, and the names of those that it `follows`. One that `replaces` others ends no chain."""

    name: str
    follows: list[str]
    replaces: bool = False


def stepping_back(tools: Mapping[str, str]) -> Callable[[Applied], str]:
    """A `rollback` from patterns of commands, each with what replaces its last group.

    `{count}` is the number of migrations. A command without it undoes one, and is repeated.
    """

    def rollback(applied: Applied) -> str:
        for pattern, down in tools.items():
            if found := re.search(pattern, applied.command):
                start, end = found.span(found.re.groups)
                command = applied.command[:start] + down.format(count=applied.number) + applied.command[end:]
                return " && ".join([command] * (1 if "{count}" in down else applied.number))
        return ""

    return rollback
