"""A list whose selected row carries a mark, so that it shows in any terminal and any colours."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import OptionList


class Menu(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("g", "first", show=False),
        Binding("G", "last", show=False),
    ]
    _rows: Sequence[Text] = ()
    _marked: int | None = None

    def show_rows(self, rows: Sequence[Text], selected: int = 0) -> None:
        self._rows, self._marked = rows, None
        self.set_options(Text(" ") + row for row in rows)
        if rows:
            self.highlighted = min(selected, len(rows) - 1)
            self._mark()

    def on_option_list_option_highlighted(self) -> None:
        self._mark()

    def _mark(self) -> None:
        if self._marked is not None:
            self.replace_option_prompt_at_index(self._marked, Text(" ") + self._rows[self._marked])
        self._marked = self.highlighted
        if self._marked is not None:
            row = Text("▸") + self._rows[self._marked]
            row.stylize("bold")
            self.replace_option_prompt_at_index(self._marked, row)
