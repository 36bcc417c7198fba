"""A file's text as agents see it, and how a change keeps its encoding, line endings and byte order mark."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from shiftline.errors import ShiftlineError

BOM = "\ufeff"
# Decoding with `surrogateescape` gives a byte that is not UTF-8 a code point of its own. Agents see it as Windows-1252.
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0x100)}
_LATIN_1 = {chr(byte): chr(0xDC00 + byte) for byte in range(0xA0, 0x100)}


def readable(content: bytes) -> str:
    """A file's text, in which a byte that is not UTF-8 is one character. `encoded_like` reverses it."""
    return _shown(content.decode(errors="surrogateescape"))


def decoded(content: bytes, name: str) -> str:
    """The text of a file that a person gave, which must be UTF-8. `name` is for the error."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ShiftlineError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def is_utf8(content: bytes) -> bool:
    return len(content.decode(errors="ignore").encode()) == len(content)


def encoded_like(content: bytes, text: str) -> bytes:
    """The bytes for a new `text` of a file that now has `content`. What the text does not change keeps its bytes.

    Raises `ValueError`, with the character, if the file is not UTF-8 and has no byte for one.
    """
    if is_utf8(content):
        return text.encode()
    stored = content.decode(errors="surrogateescape")
    beyond_ascii = [char for char in stored if not char.isascii()]
    is_mostly_utf8 = 2 * sum(ord(char) in _STRAY_BYTES for char in beyond_ascii) < len(beyond_ascii)
    spelling = _spelling_in(text.replace("\ufffd", "")) if is_mostly_utf8 else _LATIN_1 | _spelling_in(stored)
    before, after = stored.split("\n"), text.split("\n")
    lines = []
    for first, end, new_first, new_end in _aligned(_shown(stored).split("\n"), after):
        if new_first < new_end:
            lines.append(_respelled("\n".join(before[first:end]), "\n".join(after[new_first:new_end]), spelling))
    return "\n".join(lines).encode(errors="surrogateescape")


def plain(stored: str) -> str:
    """The text without a byte order mark, and with every line ending in LF."""
    return stored.removeprefix(BOM).replace("\r\n", "\n")


def without_colours(output: str) -> str:
    """A program's output without the codes that colour a terminal or move its cursor."""
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", output)


def lines_of(stored: str) -> list[str]:
    """Only LF ends a line, as in git, so that line numbers agree with a search's and a diff's."""
    return plain(stored).removesuffix("\n").split("\n")


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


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


def _shown(stored: str) -> str:
    return stored if stored.isascii() else stored.translate(_STRAY_BYTES)


def _spelling_in(stored: str) -> dict[str, str]:
    """For each character that agents see in `stored`, what stands for it there."""
    return {_shown(char): char for char in sorted(set(stored))}


def _respelled(stored: str, text: str, spelling: dict[str, str]) -> str:
    """`text`, which replaces `stored`, with the start and the end that they share taken from `stored`."""
    old = _shown(stored)
    if old == text:
        return stored
    head = _shared_start(old, text)
    tail = _shared_start(old[head:][::-1], text[head:][::-1])
    middle, spelling = text[head : len(text) - tail], spelling | _spelling_in(stored)
    if unknown := [char for char in middle if not char.isascii() and char not in spelling]:
        raise ValueError(unknown[0])
    return stored[:head] + "".join(spelling.get(char, char) for char in middle) + stored[len(stored) - tail :]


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
    """The pairs of ranges that correspond. The equal start and end are set aside, as difflib misaligns repeats."""
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    end, new_end = len(before) - tail, len(after) - tail
    opcodes = SequenceMatcher(None, before[head:end], after[head:new_end]).get_opcodes()
    middle = [(head + a, head + b, head + c, head + d) for _, a, b, c, d in opcodes]
    return [(0, head, 0, head), *middle, (end, len(before), new_end, len(after))]


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    shortest = min(len(one), len(other))
    return next((n for n in range(shortest) if one[n] != other[n]), shortest)
