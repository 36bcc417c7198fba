"""The room's dialogs. Each names its target, and Enter alone never approves."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from shiftline_tui.room.menu import Menu
from shiftline_tui.text import safe

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", show=False)]
    keys = "Esc close"

    def __init__(self, title: str, body: RenderableType) -> None:
        super().__init__()
        self._heading = title
        self._body = body

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Content(safe(self._heading))
            with VerticalScroll():
                yield Static(self._body, markup=False)
            yield from self.fields()
            yield Static(Text(self.keys, "dim"), classes="keys")

    def fields(self) -> ComposeResult:
        yield from ()


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "yes", show=False),
        Binding("j,space", "read_on", show=False),
        Binding("n,enter,q", "dismiss(None)", show=False),
    ]
    keys = "y yes   n, Enter or Esc no"

    def on_mount(self) -> None:
        self.watch(self.query_one(VerticalScroll), "scroll_y", self._hint, init=False)
        self.call_after_refresh(self._hint)

    def action_yes(self) -> None:
        """Nothing is agreed to before its end has been on screen."""
        if self._read_to_the_end():
            self.dismiss(True)

    def action_read_on(self) -> None:
        self.query_one(VerticalScroll).scroll_page_down(animate=False)

    def _read_to_the_end(self) -> bool:
        body = self.query_one(VerticalScroll)
        return body.scroll_y >= body.max_scroll_y

    def _hint(self) -> None:
        more = Text("There is more: Space reads on   n, Enter or Esc no", "yellow")
        self.query_one(".keys", Static).update(Text(self.keys, "dim") if self._read_to_the_end() else more)


class Write(Dialog[str]):
    AUTO_FOCUS = "Input"
    keys = "Enter send   Esc cancel"

    def __init__(self, title: str, body: RenderableType, text: str = "", *, may_be_empty: bool = False) -> None:
        super().__init__(title, body)
        self._text, self._may_be_empty = text, may_be_empty

    def fields(self) -> ComposeResult:
        field = Input(self._text, select_on_focus=False)
        field.cursor_blink = False
        yield field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value.strip() or self._may_be_empty:
            self.dismiss(event.value)


class Choose(Dialog[int]):
    AUTO_FOCUS = "OptionList"
    keys = "Enter choose   Esc cancel"

    def __init__(self, title: str, options: Sequence[Text]) -> None:
        super().__init__(title, Text("Which run?"))
        self._options = options

    def fields(self) -> ComposeResult:
        yield Menu()

    def on_mount(self) -> None:
        self.query_one(Menu).show_rows(self._options)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q,enter", "dismiss(None)", show=False)]
