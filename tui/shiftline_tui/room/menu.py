"""A list of any length. Its selected row carries a mark, so that it shows in any terminal and any colours."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.strip import Strip

from shiftline_tui.room.pager import Pane

T = TypeVar("T")
_FAR = 10**9


class Menu(Pane, Generic[T]):
    """`moved` is called as the selection changes, before the next key, so no key acts on a row that was not shown."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "step(1)", show=False),
        Binding("k,up", "step(-1)", show=False),
        Binding("g,home", f"step(-{_FAR})", show=False),
        Binding("G,end", f"step({_FAR})", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
    ]

    def __init__(
        self,
        id: str,
        row: Callable[[T], Text],
        key: Callable[[T], object] = lambda item: item,
        moved: Callable[[], object] = lambda: None,
        title: str = "",
    ) -> None:
        super().__init__(id, title)
        self.items: Sequence[T] = ()
        self.position, self.empty = 0, ""
        self._row, self._key, self._moved = row, key, moved

    @property
    def selected(self) -> T | None:
        return self.items[self.position] if self.items else None

    def show(self, items: Sequence[T], position: int | None = None) -> None:
        """The selection stays on its item, whatever arrives. When that one goes, the next takes its place."""
        before, self.items = self.selected, items
        if position is None and before is not None:
            position = self.find(self._key(before))
        self.virtual_size = Size(self.room.width, len(items))
        self.select(self.position if position is None else position)

    def find(self, key: object) -> int | None:
        return next((number for number, item in enumerate(self.items) if self._key(item) == key), None)

    def select(self, position: int) -> None:
        self.position = max(min(position, len(self.items) - 1), 0)
        self._reveal()
        self.refresh()
        self._moved()

    def action_step(self, rows: int) -> None:
        self.select(self.position + rows)

    def action_page(self, direction: int) -> None:
        self.action_step(direction * max(self.room.height - 1, 1))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.select(self.scroll_offset.y + offset.y)

    def on_resize(self) -> None:
        self._reveal()

    def render_line(self, y: int) -> Strip:
        number = self.scroll_offset.y + y
        if number >= len(self.items):
            return self.drawn(Text(f" {self.empty}" * (number == 0), "dim"))
        marked = number == self.position and (self.has_focus or not self.has_class("one-of-many"))
        row = Text("▸" if marked else " ") + self._row(self.items[number])
        if number == self.position and self.has_focus:
            row.stylize("bold")
        return self.drawn(row)

    def _reveal(self) -> None:
        if self.room.height:
            top = max(min(self.scroll_offset.y, self.position), self.position - self.room.height + 1)
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
