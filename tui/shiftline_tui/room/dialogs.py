"""The room's dialogs. Each names its target, and Enter alone never approves."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from shiftline_tui.room.menu import Menu
from shiftline_tui.text import safe

T = TypeVar("T")
_MOST_OPTIONS = 10


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)", show=False),
        Binding("j,space", "read_on", show=False),
    ]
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

    def takes(self, event: events.Key) -> bool:
        if isinstance(self.focused, Input) and event.key == "enter":
            self.submit(self.focused.value)
        elif isinstance(self.focused, Input) and event.is_printable:
            self.focused.insert_text_at_cursor(event.character or "")
        else:
            return False
        return True

    def submit(self, text: str) -> None:
        """For a dialog with a field."""

    def action_read_on(self) -> None:
        self.query_one(VerticalScroll).scroll_page_down(animate=False)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "yes", show=False),
        Binding("n,enter,q", "dismiss(None)", show=False),
    ]
    keys = "y yes   n, Enter or Esc no"

    def on_mount(self) -> None:
        self.watch(self.query_one(VerticalScroll), "scroll_y", self._hint, init=False)
        self.call_after_refresh(self._hint)

    def action_yes(self) -> None:
        """Nothing is agreed to before its end has been on screen."""
        if not self.query_one(VerticalScroll).size:
            self.call_after_refresh(self.action_yes)
        elif self._read_to_the_end() and self.is_active:
            self.dismiss(True)

    def _read_to_the_end(self) -> bool:
        body = self.query_one(VerticalScroll)
        return body.scroll_y >= body.max_scroll_y

    def _hint(self) -> None:
        more = Text("There is more: Space reads on   n, Enter or Esc no", "yellow")
        self.query_one(".keys", Static).update(Text(self.keys, "dim") if self._read_to_the_end() else more)


class Write(Dialog[str]):
    AUTO_FOCUS = "Input"
    keys = "Enter done   Esc cancel"

    def __init__(self, title: str, body: RenderableType, text: str = "", *, may_be_empty: bool = False) -> None:
        super().__init__(title, body)
        self._text, self._may_be_empty = text, may_be_empty

    def fields(self) -> ComposeResult:
        yield _field(self._text)

    def submit(self, text: str) -> None:
        if text.strip() or self._may_be_empty:
            self.dismiss(text)


class Choose(Dialog[int]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", show=False)]
    AUTO_FOCUS = "Menu"
    keys = "Enter choose   Esc cancel"

    def __init__(self, title: str, question: Text, options: Sequence[Text], first: int = 0) -> None:
        super().__init__(title, question)
        self._menu, self._options, self._first = Menu[int]("options", options.__getitem__), options, first

    def fields(self) -> ComposeResult:
        self._menu.styles.height = min(len(self._options), _MOST_OPTIONS)
        yield self._menu

    def on_mount(self) -> None:
        self._menu.show(range(len(self._options)), self._first)

    def action_choose(self) -> None:
        self.dismiss(self._menu.selected)


class Palette(Dialog[str]):
    """`options` gives the rows for what has been typed, each with the value that choosing it returns."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,ctrl+n", "step(1)", show=False),
        Binding("up,ctrl+p", "step(-1)", show=False),
    ]
    AUTO_FOCUS = "Input"
    keys = "Enter do it   ↑ ↓ choose   Esc cancel"

    def __init__(self, options: Callable[[str], list[tuple[str, Text]]]) -> None:
        super().__init__("Actions", Text("Type part of an action, or a command such as `doctor`.", "dim"))
        self._options, self._menu = options, Menu[tuple[str, Text]]("options", lambda option: option[1])
        self._typed = ""

    def fields(self) -> ComposeResult:
        self._menu.styles.height = _MOST_OPTIONS
        yield from (_field(""), self._menu)

    def on_mount(self) -> None:
        self._menu.show(self._options(""))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.input.value)

    def _narrow(self, text: str) -> None:
        if text != self._typed:
            self._typed = text
            self._menu.show(self._options(text), 0)

    def submit(self, text: str) -> None:
        self._narrow(text)
        self.dismiss(self._menu.selected[0] if self._menu.selected else None)

    def action_step(self, rows: int) -> None:
        self._menu.action_step(rows)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q,enter", "dismiss(None)", show=False)]
    keys = "Space reads on   Esc close"


def _field(text: str) -> Input:
    field = Input(text, select_on_focus=False)
    field.cursor_blink = False
    return field
