"""A file's text as agents see it, and how a change to it keeps the file's line endings and byte order mark."""

from collections.abc import Sequence
from difflib import SequenceMatcher

BOM = "\ufeff"


def plain(stored: str) -> str:
    """The text without a byte order mark, and with every line ending in LF."""
    return stored.removeprefix(BOM).replace("\r\n", "\n")


def lines_of(stored: str) -> list[str]:
    """Only LF ends a line, as in git, so that line numbers agree with a search's and a diff's."""
    return plain(stored).removesuffix("\n").split("\n")


def numbered(lines: Sequence[str], first: int, last: int) -> list[str]:
    """Lines `first` to `last`, counted from 1, as far as they exist."""
    first = max(first, 1)
    return [f"{number}\t{line}" for number, line in enumerate(lines[first - 1 : last], first)]


def styled_like(stored: str, text: str) -> str:
    """Plain `text` with the byte order mark and the line endings of `stored`."""
    mark = BOM if stored.startswith(BOM) else ""
    if "\r\n" not in stored:
        return mark + text
    if stored.count("\n") == stored.count("\r\n"):
        return mark + text.replace("\n", "\r\n")
    return mark + _with_mixed_endings(stored.removeprefix(BOM), text)


def _with_mixed_endings(stored: str, text: str) -> str:
    """A line keeps its ending. A new line takes that of the line that it replaces, or else of the line above."""
    stored_lines = stored.split("\n")[:-1]
    endings = ["\r\n" if line.endswith("\r") else "\n" for line in stored_lines]
    before = [line.removesuffix("\r") for line in stored_lines]
    *after, unended = text.split("\n")
    written = []
    for first, end, new_first, new_end in _aligned(before, after):
        for offset, line in enumerate(after[new_first:new_end]):
            written.append(line + endings[max(min(first + offset, end - 1), 0)])
    return "".join(written) + unended


def _aligned(before: list[str], after: list[str]) -> list[tuple[int, int, int, int]]:
    """Pairs of ranges that correspond. The equal start and end are set aside, since difflib misaligns repeats."""
    shortest = min(len(before), len(after))
    head = next((n for n in range(shortest) if before[n] != after[n]), shortest)
    tail = next((n for n in range(shortest - head) if before[-1 - n] != after[-1 - n]), shortest - head)
    end, new_end = len(before) - tail, len(after) - tail
    opcodes = SequenceMatcher(None, before[head:end], after[head:new_end]).get_opcodes()
    middle = [(head + a, head + b, head + c, head + d) for _, a, b, c, d in opcodes]
    return [(0, head, 0, head), *middle, (end, len(before), new_end, len(after))]
