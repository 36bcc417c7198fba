"""What differs between two accessibility trees, leaving out what differs from one load to the next."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from shiftline.text import indent_of

Lines = list[str]
_MOST_LINES, _LINE_CHARS = 200, 300
_ROLE = re.compile(r"\s*(- '?[\w/]+)?")

_NAMED_BY_CONTENT = re.compile(r"""^(\s*- )'?(row|cell) ".*"'?:$""")


def tree_diff(before: Sequence[Lines], after: Sequence[Lines]) -> tuple[Lines, bool]:
    """Each side is given as several loads. Returns the diff, and whether anything varied between loads."""
    sides = [list(before), list(after)]
    varies = any(load != side[0] for side in sides for load in side)
    changing = _changing(sides)
    sides = [[[_masked(line) if line in changing else line for line in load] for load in side] for side in sides]
    # Where even the number of such lines varies, they are left out altogether.
    changing = _changing(sides)
    sides = [[[line for line in load if line not in changing] for load in side] for side in sides]
    old, new = sides[0][0], sides[1][0]
    if any(load != side[0] for side in sides for load in side):
        # The order varies too, so the lines are put in the order that the change had.
        position = {line: number for number, line in reversed(list(enumerate(new)))}
        old, new = (sorted(load, key=lambda line: position.get(line, len(position))) for load in (old, new))
    return _diff(_said_once(old), _said_once(new)) or _diff(old, new), varies


def _said_once(lines: Lines) -> Lines:
    """A table's row or cell is named by all that it holds, which the lines below it say again."""
    return [_NAMED_BY_CONTENT.sub(r"\1\2:", line) for line in lines]


def _changing(sides: Sequence[Sequence[Lines]]) -> set[str]:
    """The lines that some load of a side has more often than another."""
    changing = set[str]()
    for side in sides:
        first, *others = map(Counter, side)
        for other in others:
            changing.update(first - other, other - first)
    return changing


def _masked(line: str) -> str:
    role = _ROLE.match(line)
    return f"{role[0] if role else ''} (varies)"


def _diff(old: Lines, new: Lines) -> Lines:
    rows: list[tuple[str, str]] = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        if rows:
            rows.append(("…", ""))
        for tag, old_start, old_end, new_start, new_end in group:
            rows += [(" " if tag == "equal" else "-", line) for line in old[old_start:old_end]]
            rows += [("+", line) for line in new[new_start:new_end] if tag != "equal"]
    indent = min((indent_of(line) for _, line in rows if line), default=0)
    lines = [f"{sign} {line[indent:].replace('- ', '', 1)}".rstrip()[:_LINE_CHARS] for sign, line in rows]
    return [*lines[:_MOST_LINES], f"… {len(lines) - _MOST_LINES} more lines"] if lines[_MOST_LINES:] else lines
