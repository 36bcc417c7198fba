"""A change as the lines that the operator reads, in the room and on the command line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from shiftline.journal.evidence import FIRST, FOLDED, REST, UNTRIED, Finding
from shiftline_tui.highlighting import highlighted
from shiftline_tui.text import count, safe

if TYPE_CHECKING:
    from shiftline.desk import Reading
    from shiftline.evidence.reading import Passage

_STYLES = {"+": "green", "-": "red", "\\": "dim", " ": "dim"}
_HEADINGS = {
    FIRST: ("Read first", "bold yellow"),
    UNTRIED: ("Not tried: the time for it ran out", "bold yellow"),
    REST: ("The rest", "bold"),
    FOLDED: ("Written by a tool", "bold"),
}


class DiffLine(NamedTuple):
    """`path` and `number` are where a comment on it goes. One that `opens` a hunk is a place to jump to.

    `text` is safe to show, and in a line of the change its code begins at `code_from`.
    """

    text: str
    style: str = ""
    path: str | None = None
    number: int | None = None
    opens: bool = False
    code_from: int = 0

    def styled(self) -> Text:
        if not self.code_from:
            return Text(self.text, self.style)
        code = highlighted(self.path or "", self.text[self.code_from :])
        return Text.assemble((self.text[: self.code_from], f"bold {self.style}"), code)


@dataclass(frozen=True)
class View:
    """How much of a change is shown. The hints name the key or the option that shows more."""

    whole: bool = False
    unfolded: bool = False
    whole_hint: str = "v"
    unfold_hint: str = "z"


def diff_lines(reading: Reading, findings: Sequence[Finding], view: View) -> Iterator[DiffLine]:
    for line in _lines(reading, findings, view):
        yield line if line.text.isprintable() and line.text.isascii() else line._replace(text=safe(line.text))


def _lines(reading: Reading, findings: Sequence[Finding], view: View) -> Iterator[DiffLine]:
    news_only = reading.since is not None and not view.whole
    passages = reading.news if news_only else reading.passages
    if reading.since:
        yield DiffLine("")
        yield from _since(reading, reading.since.id, view)
    remarks: dict[tuple[str, int | None], list[DiffLine]] = defaultdict(list)
    for who, style, said in (("reviewer", "magenta", findings), ("you", "bold cyan", reading.comments)):
        for one in said:
            rows = f"{who}: {one.text}".split("\n")
            remarks[one.path, one.line] += [DiffLine(f"    > {text}", style, one.path, one.line) for text in rows]
    grouped = {passage.group for passage in passages} != {REST}
    for group, own in groupby(passages, lambda passage: passage.group):
        yield from (
            [DiffLine(""), DiffLine(f" {_HEADINGS[group][0]}", _HEADINGS[group][1])] if grouped else [DiffLine("")]
        )
        for number, (folded, run) in enumerate(
            groupby(own, lambda one: one.folded and not view.unfolded and one.file.path)
        ):
            hunks = list(run)
            for position, passage in enumerate(hunks[:1] if folded else hunks):
                yield from [DiffLine("")] * bool(number or position)
                yield from _opening(passage)
                yield from remarks.pop((passage.file.path, None), [])
                yield from [_folded(hunks, view)] if folded else _rows(passage, remarks)
    elsewhere = [one for one in reading.comments if (one.path, one.line) in remarks]
    yield from [DiffLine(""), DiffLine(" Your other comments", "bold")] * bool(elsewhere)
    yield from (DiffLine(f" {' '.join(str(one).split())}", "bold cyan", one.path, one.line) for one in elsewhere)


def _since(reading: Reading, earlier: str, view: View) -> Iterator[DiffLine]:
    if view.whole:
        yield DiffLine(f" The whole change. You last looked at {earlier}.", "bold cyan")
        return
    what = "Changed" if reading.news else "Nothing has changed"
    yield DiffLine(f" {what} since {earlier}; {view.whole_hint} shows it whole", "bold cyan")
    reply = reading.since.reply if reading.since else ""
    yield from (DiffLine(f" you said: {text}", "cyan") for text in reply.splitlines())


def _opening(passage: Passage) -> Iterator[DiffLine]:
    file, hunk = passage.file, passage.hunk
    place = f"{file.path}:{hunk.line}" if hunk.rows and file.old and file.new else file.path
    remarks = f" ({'; '.join(file.remarks)})" * bool(file.remarks)
    yield DiffLine(f" {place}{remarks}".replace("\n", "\\n"), "bold", file.path, opens=True)
    yield from (DiffLine(f" ! {' '.join(note.split())}", "yellow", file.path) for note in passage.notes)


def _folded(hunks: list[Passage], view: View) -> DiffLine:
    size = count(sum(passage.hunk.size for passage in hunks), "line")
    return DiffLine(f"   {size} folded; {view.unfold_hint} shows them", "dim", hunks[0].file.path)


def _rows(passage: Passage, remarks: dict[tuple[str, int | None], list[DiffLine]]) -> Iterator[DiffLine]:
    """A comment on a removed line goes to the line that now stands in its place."""
    file, hunk = passage.file, passage.hunk
    width, last = len(str(max(hunk.new.stop, hunk.old.stop))), max(hunk.new.stop, 1)
    for row in hunk.rows:
        numbered = row.sign in ("+ " if file.new else "-")
        number = min(row.new, last) if file.new else min(row.old, hunk.old.stop)
        text = f" {number if numbered else '':>{width}} {row.sign}{row.text.removesuffix(chr(13))}"
        yield DiffLine(text, _STYLES.get(row.sign, ""), file.path, number, code_from=(width + 3) * (row.sign == "+"))
        yield from remarks.pop((file.path, number), []) if numbered else ()
