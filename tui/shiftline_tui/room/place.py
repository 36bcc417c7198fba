"""What every screen has: the header, the footer, and the way from a key to an action or to the reason against it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from shiftline.line import Line
from shiftline_tui.room.feed import Snapshot
from shiftline_tui.room.keys import EVERYWHERE, MOVEMENT, Key, spelled
from shiftline_tui.room.pager import Pager, Pane
from shiftline_tui.status import summary, warnings
from shiftline_tui.text import row

if TYPE_CHECKING:
    from shiftline_tui.room.app import Room

T = TypeVar("T")
_ALIASES = {"enter": "zoom", "left": "left", "right": "right", "ctrl+p": "palette"}
_RUN = "run "


class Place(Screen[None], inherit_bindings=False):
    """A screen has `do_NAME` for each of its actions, and may have `why_not_NAME`. `detail` is what can be zoomed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", show=False),
        Binding("shift+tab", "app.focus_previous", show=False),
    ]
    places: ClassVar[tuple[str, ...]]
    detail: Pager

    def __init__(self) -> None:
        super().__init__()
        self._rows = {name: Static(id=name) for name in ("header", "notice", "footer")}
        self._written: dict[str, Text] = {}
        self._asked: dict[str, Callable[[], None]] = {}
        self._unzoomed: Pane | None = None

    @property
    def room(self) -> "Room":
        return cast("Room", self.app)

    @property
    def line(self) -> Line:
        return self.room.line

    @property
    def now(self) -> Snapshot:
        return self.room.now

    @property
    def zoomed(self) -> bool:
        return self.has_class("zoomed")

    @property
    def keys(self) -> list[Key]:
        return [key for place in (*self.places, EVERYWHERE) for key in self.room.keymap[place]]

    def compose(self) -> ComposeResult:
        yield from (self._rows["header"], self._rows["notice"])
        yield from self.body()
        yield self._rows["footer"]

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def update(self) -> None:
        """Show the line as it now is."""

    def notice(self) -> Text:
        """What stands after the warnings."""
        return Text()

    def labels(self) -> dict[str, str]:
        """The footer's words, by action, where they are not the registry's."""
        return {"back": "back"}

    def on_screen_resume(self) -> None:
        self.refreshed()

    def on_descendant_focus(self) -> None:
        self.frame()

    def on_resize(self) -> None:
        self.frame()

    def refreshed(self) -> None:
        self.update()
        self.frame()

    def frame(self) -> None:
        raised = [*warnings(self.now.status), *["READ-ONLY"] * self.room.read_only, *filter(None, [self.room.problem])]
        banner = " · ".join(raised).replace("CHANGED", f"CHANGED: press {self.key_for('boundary')}", 1)
        notice = row((f" {banner} " * bool(raised), "bold reverse yellow")) + self.notice()
        self._rows["notice"].display = bool(notice)
        for name, text in (
            ("header", Text(" ") + summary(self.now.status)),
            ("notice", notice),
            ("footer", self._footer()),
        ):
            if text != self._written.get(name):
                self._written[name] = text
                self._rows[name].update(text, layout=False)

    def load(self, name: str, read: Callable[[], T], show: Callable[[T], object]) -> None:
        """Read in the background, one at a time under each name. Of those asked for meanwhile, only the last is."""

        def finished(*value: T) -> None:
            if (waiting := self._asked.pop(name)) is not start:
                waiting()
            elif value:
                show(*value)
                self.frame()

        def start() -> None:
            self._asked[name] = start
            self.room.in_background(read, finished, finished)

        if name in self._asked:
            self._asked[name] = start
        else:
            start()

    def key_for(self, name: str) -> str:
        return next(spelled(key) for keys in self.room.keymap.values() for key in keys if key.name == name)

    def why_not(self, key: Key) -> str | None:
        if key.acts and self.room.read_only:
            return "This room is read-only."
        reason = self._handler(f"why_not_{key.name}")
        return reason() if reason else None

    def perform(self, key: Key) -> None:
        if reason := self.why_not(key):
            self.room.say(reason)
        elif action := self._handler(f"do_{key.name}"):
            self.room.reporting(action)
        self.frame()

    def takes(self, event: events.Key) -> bool:
        keys = [key for key in self.keys if key.key in (event.key, event.character)]
        keys = keys or [key for key in self.keys if key.name == _ALIASES.get(event.key)]
        if keys:
            self.perform(keys[0])
        return bool(keys)

    def do_zoom(self) -> None:
        self.toggle_class("zoomed")
        if self.zoomed and isinstance(self.focused, Pane):
            self._unzoomed = self.focused
        self.set_focus(self.detail if self.zoomed else self._unzoomed)

    def do_back(self) -> None:
        self.do_zoom() if self.zoomed else self.room.go_home()

    def do_scroll_down(self) -> None:
        self.detail.scroll_half(1)

    def do_scroll_up(self) -> None:
        self.detail.scroll_half(-1)

    def do_help(self) -> None:
        from shiftline_tui.room.dialogs import Help

        table, first = Table.grid(padding=(0, 2)), self.place_in_focus()
        table.add_column(no_wrap=True)
        for place in dict.fromkeys([first, *self.places, EVERYWHERE]):
            table.add_row("", Text("\n" * (place != first) + place, "bold"))
            for key in self.room.keymap[place]:
                table.add_row(Text(spelled(key), "bold cyan"), Text(key.help, "dim" if self.why_not(key) else ""))
        for name, text in MOVEMENT.items():
            table.add_row(Text(name, "bold cyan"), text)
        self.app.push_screen(Help(f"Keys: {first}", table))

    def place_in_focus(self) -> str:
        return self.places[0]

    def do_palette(self) -> None:
        from shiftline_tui.room.dialogs import Palette

        def chosen(name: str | None) -> None:
            if name and name.startswith(_RUN):
                self.room.reporting(partial(self.room.actions.run_command, name.removeprefix(_RUN)))
            elif name:
                self.perform(next(key for key in self.keys if key.name == name))

        self.app.push_screen(Palette(lambda typed: list(self._options(typed))), chosen)

    def _options(self, typed: str) -> Iterator[tuple[str, Text]]:
        words = typed.lower().split()
        for key in sorted(self.keys, key=lambda key: not key.name.startswith(typed.strip().lower())):
            if all(word in f"{key.name} {key.help}".lower() for word in words):
                reason = self.why_not(key)
                text = (f"{key.help.partition(',')[0]}: {reason}", "dim") if reason else (key.help, "")
                yield key.name, row((f"{spelled(key):<6}", "dim" if reason else "cyan"), text)
        if words:
            typed = typed.strip().removeprefix("shiftline ")
            yield f"{_RUN}{typed}", row(("$     ", "cyan"), f"shiftline {typed}")

    def _handler(self, name: str) -> Callable[[], str | None] | None:
        return getattr(self, name, None) or getattr(self.room.actions, name, None)

    def _footer(self) -> Text:
        """Help is always there. Of the rest, as many as fit, in the registry's order."""
        labels, parts = self.labels(), []
        for key in self.keys:
            if label := labels.get(key.name, key.label):
                off = "dim" if self.why_not(key) else ""
                parts.append(Text.assemble((f" {spelled(key)} ", off or "bold cyan"), (f"{label} ", off)))
        while len(parts) > 1 and sum(map(len, parts)) > self.app.size.width:
            del parts[-2]
        return Text().join(parts)


def matching(wanted: str, text: str) -> bool:
    """A filter's words are all in the text, or after `!` are not."""
    folded = text.casefold()
    return all(word in folded for word in wanted.removeprefix("!").casefold().split()) != wanted.startswith("!")
