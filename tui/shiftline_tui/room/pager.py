"""A scrolling pane that draws only the lines in view, so that a long diff or transcript costs nothing."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar, Protocol

from rich.cells import cell_len, chop_cells
from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Row(Protocol):
    """Its text is one line, and already safe to show."""

    @property
    def text(self) -> str: ...

    def styled(self) -> Text: ...


class Pane(ScrollView, can_focus=True):
    def __init__(self, id: str, title: str = "") -> None:
        super().__init__(id=id)
        self.border_title = title

    @property
    def room(self) -> Size:
        return self.scrollable_content_region.size

    def drawn(self, line: Text | Strip) -> Strip:
        if isinstance(line, Text):
            line = line.copy()
            line.truncate(self.room.width, overflow="ellipsis")
            line = Strip(Text.assemble(line).render(self.app.console))
        return line.apply_style(self.rich_style).adjust_cell_length(self.room.width, self.rich_style)

    def scroll_half(self, direction: int) -> None:
        self.scroll_relative(y=direction * max(self.room.height // 2, 1), animate=False, immediate=True)


class Pager(Pane):
    """Shows a `head` laid out whole, then `rows` folded to the width, so that nothing hides beyond the edge."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, id: str, title: str = "", *, follows_end: bool = False) -> None:
        super().__init__(id, title)
        self.follows_end = follows_end
        self.rows: Sequence[Row] = ()
        self._head: RenderableType | None = None
        self._head_lines: list[Strip] = []
        self._width = 0
        # For each width that it has had, the line below the head on which each row begins, and then their total.
        self._starts: dict[int, list[int]] = {}

    @property
    def at_end(self) -> bool:
        return self.scroll_y >= self.max_scroll_y

    def show(self, head: RenderableType | None = None, rows: Sequence[Row] = ()) -> None:
        stay = self.follows_end and self.at_end
        if rows is not self.rows:
            self._starts = {}
        self._head, self.rows = head, rows
        self._lay_out(stay)

    def line_of(self, row: int) -> int:
        return len(self._head_lines) + self._starts[self._width][row]

    def row_at(self, line: int) -> int:
        """Below 0 in the head."""
        return bisect_right(self._starts.get(self._width, [0]), line - len(self._head_lines)) - 1

    def go_to(self, line: float) -> None:
        self.scroll_to(y=line, animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        if self.room.width:
            self._lay_out(self.follows_end and (self.at_end or self._width != self.room.width))

    def render_line(self, y: int) -> Strip:
        line = self.scroll_offset.y + y
        if line < len(self._head_lines):
            return self.drawn(self._head_lines[line])
        if not 0 <= (number := self.row_at(line)) < len(self.rows):
            return self.drawn(Text())
        row, piece = self.rows[number], line - self.line_of(number)
        if _height(row.text, self._width) == 1:
            return self.drawn(row.styled())
        ends = [0, *accumulate(map(len, chop_cells(row.text, self._width - 2)))]
        return self.drawn(Text(" ↳" * bool(piece)) + row.styled()[ends[piece] : ends[piece + 1]])

    def _lay_out(self, stay_at_end: bool) -> None:
        width = self._width = max(self.room.width, 10) if self.room.width else self._width or 80
        console, options = self.app.console, self.app.console.options.update(width=width, height=None)
        lines = console.render_lines(self._head, options, pad=False) if self._head else []
        self._head_lines = list(map(Strip, lines))
        if width not in self._starts:
            texts = (row.text for row in self.rows)
            heights = (1 if len(text) <= width and text.isascii() else _height(text, width) for text in texts)
            self._starts[width] = [0, *accumulate(heights)]
        self.virtual_size = Size(width, len(lines) + self._starts[width][-1])
        if stay_at_end:
            self.go_to(self.virtual_size.height)
        self.refresh()


def _height(text: str, width: int) -> int:
    if text.isascii():
        return 1 if len(text) <= width else -(-len(text) // (width - 2))
    return 1 if cell_len(text) <= width else len(chop_cells(text, width - 2))
