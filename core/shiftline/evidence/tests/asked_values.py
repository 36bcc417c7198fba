"""Old assertions whose expected value is changed to one that the operator's own words give."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.repo.diff import DiffRow, File, Hunk
from shiftline.text import indent_of

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<![\w.])-?\d[\d_]*(?:\.\d+)?(?!\w)|\w+|\S""")
_ASSERTS = re.compile(r"(?i)\b(assert|expect|should|must_|require\.)")
_QUOTED = re.compile(r"""(?<!\w)(["'`\u201c\u2018])(.+?)["'`\u201d\u2019](?!\w)""")
# The calls whose arguments are expected values. Those of any other call are the test's input.
_COMPARES = re.compile(
    r"assert\w*|to[A-Z]\w*|(?i:eql?|(deep|strict)?equals?|is_?equal_?to|be|include|contains?\w*|have_?\w+)|Decimal"
)
# After these words, a value is the old one or an unwanted one.
_NOT_WANTED = r"(?i)(\b(from|not|never|than|instead of|was|currently|today|no longer)\b:?\s*[\"'`$€£]?|#|\w-)$"


@dataclass(frozen=True)
class AskedValue:
    """The assertion at `old` in the base's file, and at `new` in the change's, now expects `value`."""

    old: int
    new: int
    value: str


def asked_values(file: File, roles: FileRoles, words: str) -> list[AskedValue]:
    if not (words and file.old and file.new and roles.of(file) == "test" and holds_tests(file.path)) or file.paths[1:]:
        return []
    pairs = (pair for hunk in file.hunks for pair in _replaced_lines(hunk))
    return [AskedValue(old.old, new.new, value) for old, new in pairs if (value := _asked(old.text, new.text, words))]


def with_asked_values(file: File, asked: list[AskedValue]) -> File:
    """The change of a file, as if the base had expected those values already. It has as many hunks as before."""
    if not (asked and file.old and file.new):
        return file
    before, after = ((side.content or b"").split(b"\n") for side in (file.old, file.new))
    for edit in asked:
        before[edit.old - 1] = after[edit.new - 1]
    old_lines, new_lines = {edit.old for edit in asked}, {edit.new: edit.old for edit in asked}

    def settled(hunk: Hunk) -> Hunk:
        rows = (row for row in hunk.rows if not (row.sign == "-" and row.old in old_lines))
        return replace(hunk, rows=tuple(map(as_context, rows)))

    def as_context(row: DiffRow) -> DiffRow:
        return replace(row, sign=" ", old=new_lines[row.new]) if row.sign == "+" and row.new in new_lines else row

    return File(replace(file.old, content=b"\n".join(before)), file.new, tuple(map(settled, file.hunks)))


def _replaced_lines(hunk: Hunk) -> Iterator[tuple[DiffRow, DiffRow]]:
    for _, run in groupby(hunk.rows, lambda row: row.sign == " "):
        rows = list(run)
        yield from zip(*([row for row in rows if row.sign == sign] for sign in "-+"), strict=False)


def _asked(old: str, new: str, words: str) -> str:
    """The line's new expected values, if they are all that changes in an assertion and the words give each."""
    before, after = _TOKEN.findall(old[:2000]), _TOKEN.findall(new[:2000])
    is_same_place = indent_of(old) == indent_of(new)
    if len(before) != len(after) or len(new) > 2000 or not (is_same_place and _ASSERTS.search(old)):
        return ""
    changed = [place for place in range(len(after)) if before[place] != after[place]]
    if all(_is_expected(after[:place]) and _is_given(before[place], after[place], words) for place in changed):
        return ", ".join(after[place] for place in changed)
    return ""


def _is_expected(leading: list[str]) -> bool:
    """Whether the value that follows these tokens is outside every call but those that compare."""
    opened: list[str] = []
    for previous, token in zip(["", *leading], leading, strict=False):
        if token in "([":
            is_call_or_index = previous[-1:].isalnum() or previous in (")", "]")
            opened.append(previous if is_call_or_index and previous not in ("eq", "in") else "assert")
        elif token in ")]" and opened:
            opened.pop()
    return all(map(_COMPARES.fullmatch, opened))


def _is_given(old: str, new: str, words: str) -> bool:
    """Whether the words give a new number or text. Of a text, the part that changes is enough."""
    if re.fullmatch(r"-?\d[\d_.]*", old) and re.fullmatch(r"-?\d[\d_.]*", new):
        # A list's numbering is no value, and a comma may group thousands.
        plain = re.sub(r"(?m)^\s*\d+[.)] |(?<=\d),(?=\d{3}\b)", "", words)
        return _says(plain, new.replace("_", ""))
    if not (old[1:] and new[1:] and old[0] in "\"'" and new[0] in "\"'") or new[1:-1] in old:
        return False
    before, after = old[1:-1].split(" "), new[1:-1].split(" ")
    for end in (0, -1):
        while before and after and before[end] == after[end]:
            del before[end], after[end]
    part = " ".join(after).strip(".,:;!?")
    is_set_apart = any(map(str.isdigit, part)) or any(part in quoted[2] for quoted in _QUOTED.finditer(words))
    return _says(words, new[1:-1]) or bool(part and is_set_apart and _says(words, part))


def _says(words: str, value: str) -> bool:
    mentions = re.finditer(rf"(?<![\w.-]){re.escape(value)}(?!\w|\.\d)", words)
    return any(not re.search(_NOT_WANTED, words[max(found.start() - 20, 0) : found.start()]) for found in mentions)
