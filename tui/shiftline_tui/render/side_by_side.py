"""A diff with the old lines on the left and the new ones on the right."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from rich.cells import set_cell_size
from rich.text import Text

from shiftline_tui.render.diff import DiffLine
from shiftline_tui.render.wrapping import breaks


class Piece(NamedTuple):
    """The part of a line that fits in one half of a screen line."""

    line: DiffLine
    start: int
    end: int

    @property
    def margin(self) -> str:
        return " " * (self.line.code_column - 1) + "↳" if self.start else ""


class Pair(NamedTuple):
    """One screen line. A comment on it belongs to `line`."""

    left: Piece | None
    right: Piece | None
    half: int
    line: DiffLine

    @property
    def text(self) -> str:
        left, right = (
            side.margin + side.line.text[side.start : side.end] if side else "" for side in (self.left, self.right)
        )
        return f"{set_cell_size(left, self.half)}│{right}"

    def styled(self) -> Text:
        left, right = (
            Text(side.margin) + side.line.styled()[side.start : side.end] if side else Text()
            for side in (self.left, self.right)
        )
        left.truncate(self.half, pad=True)
        return Text.assemble(left, ("│", "dim"), right)


def side_by_side(lines: Iterable[DiffLine], width: int) -> Iterator[DiffLine | Pair]:
    """Pair the old and new lines of a diff in two columns. Headings and comments keep the whole width."""
    half = (width - 1) // 2
    for kind, members in groupby(lines, lambda line: "changed" if line.sign in ("+", "-") else line.sign):
        run = list(members)
        if kind == " ":
            pairs: Iterable[tuple[DiffLine | None, DiffLine | None]] = ((_as_old(line), line) for line in run)
        elif kind == "changed":
            removed = [_as_old(line) for line in run if line.sign == "-"]
            pairs = zip_longest(removed, [line for line in run if line.sign == "+"])
        else:
            yield from run
            continue
        for old, new in pairs:
            for left, right in zip_longest(_pieces(old, half), _pieces(new, half)):
                yield Pair(left, right, half, new or old or run[0])


def _as_old(line: DiffLine) -> DiffLine:
    margin = f" {line.old_number:>{line.code_column - 3}} {line.sign}"
    return line._replace(text=margin + line.text[line.code_column :], code_column=len(margin))


def _pieces(line: DiffLine | None, half: int) -> list[Piece]:
    if line is None:
        return []
    column = line.code_column
    ends = [column + offset for offset in breaks(line.text[column:], half - column)[1:]] or [column]
    return [Piece(line, start, end) for start, end in pairwise([0, *ends])]
