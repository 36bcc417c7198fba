"""The files and identifiers that a ticket names, and the parts of a long file that it is about.

Definitions are found by keywords and indentation.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath

from shiftline.text import indent_of, lines_of, numbered

# These patterns are read both by Python and by git.
KEYWORD = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|abstract|final|async|data) )*"
    r"(?:def|class|func(?: \([^)]*\))?|fn|function|struct|interface|trait|enum|module|type|const) +"
)
_CONTROL = r"(?!(?:if|else|for|while|switch|catch|with|return|match|do|try|new|await)\b)"
_DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        rf"(?!\s+const ) *\t*{KEYWORD}(\w+)",
        r"""\s*(?:it|test|describe)(?:\.\w+)?[( ]["'`](.{1,80}?)["'`]""",
        rf"\s*{_CONTROL}(?:[\w<>\[\],]+ ){{0,5}}(\w+)(?:<[^>]*>)?\((?:[^\"'()]*\)[^;=()]*\{{)$",
        r"([A-Z][A-Z0-9_]+)(?::[^=]+)? =",
    )
]
_CLOSES = re.compile(r"[)\]}]|end\b")
_LEADS = ("@", "#", "//", "/*", "*")
_LINE_CHARS = 300
_HEAD_LINES = 30
_QUOTED = re.compile(r"`([A-Za-z_][\w.]*)(?:\(.*?\))?`|\b([A-Za-z_][\w.]*)\(\)", re.ASCII)
_TEST_AFFIX = re.compile(r"^test[_-]|[_.-](test|spec)s?$|Tests?$")
_TEST = re.compile(r"""\s*(?:(?:async )?(?:def|func|fn|(?:public )?(?:function|void)) [Tt]est|(?:it|test)[( ]["'`])""")
_MOST_NAMES, _MOST_NAMED = 30, 200
_LEAST_CHARS = 600
# Up to this size, a whole file costs less than the turn in which an agent would read the rest.
_SHORT_CHARS = 5000
_WORTH_AN_EXCERPT = 0.7


@dataclass(frozen=True)
class Definition:
    """A definition in a file. `line` holds its name; `first` and `last` include decorators, comments and body."""

    name: str
    line: int
    first: int
    last: int


def definitions(lines: Sequence[str]) -> list[Definition]:
    found = []
    for number, line in enumerate(lines, 1):
        matches = (pattern.match(line[:_LINE_CHARS].rstrip()) for pattern in _DEFINITIONS)
        if named := next(filter(None, matches), None):
            first = number
            while first > 1 and lines[first - 2].lstrip().startswith(_LEADS):
                first -= 1
            found.append(Definition(named[1], number, first, _last_line(lines, number)))
    return found


def excerpt(text: str, names: Sequence[str], room: int, *, with_uses: bool = True) -> str:
    """In about `room` characters: an outline, the definitions of `names`, those that use them, and the file's start."""
    lines = _short_lines(text)
    defined = definitions(lines)
    outline = _outline(defined, room // 3)
    shown = _lines_within(lines, _wanted_ranges(lines, defined, names, with_uses), room - len(outline))
    return f"{outline}\n{shown}" if outline else shown


def only_definitions(text: str, names: Sequence[str], members: Sequence[str], room: int) -> str:
    """The definitions of `names`, as far as they fit. Short ones come first, such as the `members` of a long class."""
    lines = _short_lines(text)
    defined = definitions(lines)
    ranges = [(item.first, item.last) for item in defined if item.name in names]
    ranges += [
        (item.first, item.last)
        for item in defined
        if item.name in members and any(first < item.first <= last for first, last in ranges)
    ]
    return _lines_within(lines, sorted(ranges, key=lambda span: span[1] - span[0]), room) if ranges else ""


def start_of_tests(text: str, room: int) -> str:
    """A test file's imports and set-up, up to the end of its first test, as far as they fit."""
    lines = _short_lines(text)
    ends = (item.last for item in definitions(lines) if _TEST.match(lines[item.line - 1]))
    last = min(next(ends, _HEAD_LINES), 2 * _HEAD_LINES)
    fitting = sum(size <= room for size in accumulate(len(row) + 1 for row in numbered(lines, 1, last)))
    return _lines_within(lines, [(1, fitting)], room)


def with_numbers(text: str) -> str:
    lines = lines_of(text)
    return "\n".join([f"[all {len(lines)} lines]", *numbered(lines, 1, len(lines))])


def _short_lines(text: str) -> list[str]:
    return [line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]} […]" for line in lines_of(text)]


def _lines_within(lines: Sequence[str], ranges: Iterable[tuple[int, int]], room: int) -> str:
    """The ranges that fit in `room`, numbered, with a note for each gap."""
    rows = numbered(lines, 1, len(lines))
    shown: set[int] = set()
    for first, last in ranges:
        # A definition that is too long is shown by its start.
        for end in (last, min(last, first + _HEAD_LINES)):
            new = set(range(first, min(end, len(lines)) + 1)) - shown
            if (size := sum(len(rows[number - 1]) + 1 for number in new)) <= room:
                shown |= new
                room -= size
                break
    parts = [f"[all {len(lines)} lines]"] if len(shown) == len(lines) else []
    previous = 0
    for number in [*sorted(shown), len(lines) + 1]:
        if number > previous + 1:
            parts.append(f"[lines {previous + 1}-{number - 1} left out]")
        parts += rows[number - 1 : number]
        previous = number
    return "\n".join(parts)


def names_in(text: str) -> list[str]:
    """What the text quotes or calls, and any other word that is shaped like an identifier."""
    quoted = [part for found in _QUOTED.finditer(text) for part in (found[1] or found[2]).split(".")]
    shaped = filter(is_distinctive, re.findall(r"\b[A-Za-z_]\w*\b", text, re.ASCII))
    return list(dict.fromkeys(name for name in [*quoted, *shaped] if 2 < len(name) <= 60))[:_MOST_NAMES]


def tests_of(paths: Sequence[str], tests: Iterable[str]) -> list[str]:
    """The tests that are named after one of these files, such as test_cart.py or cart.spec.ts."""
    stems = {PurePosixPath(path).stem.lstrip("_") for path in paths} - {"init__"}
    return [test for test in tests if _TEST_AFFIX.sub("", PurePosixPath(test).stem) in stems]


def is_named_as_a_test(path: str) -> bool:
    return bool(_TEST_AFFIX.search(PurePosixPath(path).stem))


def fitted_texts(texts: Mapping[str, str], names: Sequence[str], room: int) -> dict[str, str]:
    """Fit files into `room`. Each gets an equal share and passes on any surplus. A longer file is excerpted."""
    paths = sorted(list(texts)[: max(room // _LEAST_CHARS, min(room, 1))], key=lambda path: len(texts[path]))
    fitted: dict[str, str] = {}
    for path in paths:
        share = room // (len(paths) - len(fitted))
        fitted[path] = _needed(texts[path], names, share)
        room -= len(fitted[path])
    return {path: fitted[path] for path in texts if path in fitted}


def _needed(text: str, names: Sequence[str], room: int) -> str:
    """The whole file if it fits, unless it is long and `names` say which small part of it matters."""
    if len(text) > room:
        return excerpt(text, names, room)
    if len(text) <= _SHORT_CHARS:
        return text
    defines = any(item.name in names for item in definitions(lines_of(text)))
    if not (defines or any(re.search(use_pattern(name), text) for name in names)):
        return text
    part = excerpt(text, names, room, with_uses=not defines)
    return part if len(part) < len(text) * _WORTH_AN_EXCERPT else text


def _wanted_ranges(
    lines: Sequence[str], defined: list[Definition], names: Sequence[str], with_uses: bool
) -> list[tuple[int, int]]:
    """The line ranges to show, best first. Short definitions come first, so that a class leaves room for methods."""
    named = [item for item in defined if item.name in names][:_MOST_NAMED]
    named.sort(key=lambda item: item.last - item.first)
    # A ticket that names a class and a method means that class's method, and not others of the same name.
    inside = [item for item in named if any(outer.first < item.first <= outer.last for outer in named)]
    meant = {item.name for item in inside}
    ranges = [(item.first, item.last) for item in named if item.name not in meant or item in inside]
    ranges.append((1, min(_HEAD_LINES, defined[0].first - 1) if defined else _HEAD_LINES))
    if not (names and with_uses):
        return ranges
    use = re.compile("|".join(use_pattern(name) for name in names))
    for number, line in enumerate(lines, 1):
        if use.search(line):
            around = [(item.first, item.last) for item in defined if item.first <= number <= item.last]
            near = (max(number - 3, 1), number + 3)
            ranges.append(around[-1] if around and around[-1][1] - around[-1][0] <= 2 * _HEAD_LINES else near)
    return list(dict.fromkeys(ranges))


def is_distinctive(name: str) -> bool:
    """Whether it is shaped like an identifier, so that it cannot be an ordinary word."""
    return bool(re.search(r"[A-Za-z0-9]_|_[A-Za-z]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[a-z]\d", name))


def use_pattern(name: str) -> str:
    """A pattern for the uses of `name`. A name that may be an ordinary word counts only where it is called."""
    return rf"\b{name}\b" if is_distinctive(name) else rf"\b{name}\("


def _outline(defined: list[Definition], room: int) -> str:
    entries: list[str] = []
    for item in defined:
        entry = f"{item.name} {item.line}-{item.last}"
        room -= len(entry) + 2
        if room < 0:
            entries.append(f"and {len(defined) - len(entries):,} more")
            break
        entries.append(entry)
    return f"Outline: {', '.join(entries)}" if entries else ""


def _last_line(lines: Sequence[str], start: int) -> int:
    depth, last = indent_of(lines[start - 1]), start
    for number in range(start + 1, len(lines) + 1):
        if text := lines[number - 1].strip():
            own = indent_of(lines[number - 1])
            if own < depth or (own == depth and text != "{" and not _CLOSES.match(text)):
                break
            last = number
    return last
