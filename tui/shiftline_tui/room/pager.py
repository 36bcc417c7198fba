"""A scrolling pane that draws only the lines in view, so that a long diff or board costs nothing."""

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from shiftline_tui.text import safe


class Pager(ScrollView, can_focus=True):
    """Shows a `head` laid out whole, then `rows` cut to the width, then `code` folded to it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]
    follows_end = False

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
        self._given: tuple[RenderableType | None, Sequence[Text], Sequence[tuple[str, str]]] = (None, (), ())
        self._lines: list[Strip | Text | tuple[str, str]] = []
        # The row on which each line of code begins.
        self.code_rows: list[int] = []

    def show(
        self, head: RenderableType | None = None, rows: Sequence[Text] = (), code: Sequence[tuple[str, str]] = ()
    ) -> None:
        if (head, rows, code) != self._given:
            self._given = (head, rows, code)
            self._lay_out(stay_at_end=self.follows_end and self.is_vertical_scroll_end)

    def on_resize(self) -> None:
        self._lay_out(stay_at_end=self.follows_end)

    def render_line(self, y: int) -> Strip:
        number, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        line = self._lines[number] if number < len(self._lines) else Text()
        if not isinstance(line, Strip):
            text = line.copy() if isinstance(line, Text) else Text.assemble(line)
            text.truncate(width, overflow="ellipsis")
            line = Strip(text.render(self.app.console))
        return line.apply_style(self.rich_style).adjust_cell_length(width, self.rich_style)

    def _lay_out(self, stay_at_end: bool) -> None:
        head, rows, code = self._given
        width, console = max(self.scrollable_content_region.width, 10), self.app.console
        drawn = console.render_lines(head, console.options.update(width=width, height=None), pad=False) if head else []
        self._lines, self.code_rows = [*map(Strip, drawn), *rows], []
        for line, style in code:
            self.code_rows.append(len(self._lines))
            self._lines += [(piece, style) for piece in _folded(safe(line), width)]
        self.virtual_size = Size(width, len(self._lines))
        if stay_at_end:
            self.scroll_end(animate=False)
        self.refresh()


def _folded(text: str, width: int) -> list[str]:
    """Nothing in a diff may hide beyond the right edge."""
    if cell_len(text) <= width:
        return [text]
    first, *rest = chop_cells(text, width - 2)
    return [first, *(f" ↳{piece}" for piece in rest)]
