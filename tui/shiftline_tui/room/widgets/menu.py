"""A list of any length. The selected row has a mark, so that it stands out without colour."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.strip import Strip

from shiftline_tui.room.widgets.pager import Pane

T = TypeVar("T")
_ALL_ROWS = 10**9


class Menu(Pane, Generic[T]):
    """A selectable list. `on_select` is called at once on a change, so that no key acts on a row that was not shown.

    `headings` are lines that cannot be selected, each above the item with that key. Set them before `show`.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "step(1)", show=False),
        Binding("k,up", "step(-1)", show=False),
        Binding("g,home", f"step(-{_ALL_ROWS})", show=False),
        Binding("G,end", f"step({_ALL_ROWS})", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("ctrl+d", "page(0.5)", show=False),
        Binding("ctrl+u", "page(-0.5)", show=False),
    ]

    def __init__(
        self,
        id: str,
        row: Callable[[T], Text],
        key: Callable[[T], object] = lambda item: item,
        on_select: Callable[[], object] = lambda: None,
        title: str = "",
    ) -> None:
        super().__init__(id, title)
        self.items: Sequence[T] = ()
        self.position = 0
        self.empty_text = ""
        self.headings: Mapping[object, Sequence[Text]] = {}
        # What each line shows: a heading, or the index of an item.
        self._lines: Sequence[Text | int] = ()
        self._row_of = row
        self._key_of = key
        self._selection_changed = on_select

    @property
    def selected(self) -> T | None:
        return self.items[self.position] if self.items else None

    def show(self, items: Sequence[T], position: int | None = None) -> None:
        """Replace the items. The selection stays on its item; if that item is gone, the next one is selected."""
        previous = self.selected
        self.items = items
        if position is None and previous is not None:
            position = self.find(self._key_of(previous))
        self._lines = list(self._with_headings()) if self.headings else range(len(items))
        self.virtual_size = Size(self.view_size.width, len(self._lines))
        self.select(self.position if position is None else position)

    def find(self, key: object) -> int | None:
        return next((number for number, item in enumerate(self.items) if self._key_of(item) == key), None)

    def select(self, position: int) -> None:
        self.position = max(min(position, len(self.items) - 1), 0)
        self._scroll_to_selection()
        self.refresh()
        self._selection_changed()

    def action_step(self, rows: int) -> None:
        self.select(self.position + rows)

    def action_page(self, pages: float) -> None:
        self.action_step(int(pages * max(self.view_size.height - 1, 2)))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            below = self._lines[self.scroll_offset.y + offset.y :]
            self.select(next((line for line in below if isinstance(line, int)), len(self.items)))

    def on_resize(self) -> None:
        self._scroll_to_selection()

    def render_line(self, y: int) -> Strip:
        line = self.scroll_offset.y + y
        if line >= len(self._lines):
            return self.fit_line(Text(f" {self.empty_text}" if line == 0 else "", "dim"))
        number = self._lines[line]
        if isinstance(number, Text):
            return self.fit_line(Text(" ") + number)
        # The board's lanes stand side by side, and only the one in focus shows its mark.
        marked = number == self.position and (self.has_focus or not self.has_class("lane"))
        row = Text("▸" if marked else " ") + self._row_of(self.items[number])
        if number == self.position and self.has_focus:
            row.stylize("bold")
        return self.fit_line(row)

    def _with_headings(self) -> Iterator[Text | int]:
        for number, item in enumerate(self.items):
            yield from self.headings.get(self._key_of(item), ())
            yield number

    def _scroll_to_selection(self) -> None:
        if self.view_size.height:
            line = self._lines.index(self.position) if self.items else 0
            headings = (
                len(self.headings.get(self._key_of(self.items[self.position]), ()))
                if self.items and self.headings
                else 0
            )
            top = max(min(self.scroll_offset.y, line - headings), line - self.view_size.height + 1)
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
