"""The control room. It is a client of the line: closing it stops nothing."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Protocol, TypeVar, runtime_checkable

from rich.console import RenderableType
from textual import events
from textual.app import App
from textual.message import Message
from textual.notifications import SeverityLevel

from shiftline.config import ConfigError, RoomSettings
from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.redact import redact
from shiftline_tui.room import keys, outside
from shiftline_tui.room.actions import Actions
from shiftline_tui.room.feed import Feed, Snapshot
from shiftline_tui.room.home import Home
from shiftline_tui.room.place import Place
from shiftline_tui.text import safe

T = TypeVar("T")
THEMES = {"terminal": "ansi-dark", "dark": "textual-dark", "light": "textual-light"}
_TERMINAL_SECONDS = 2
_VISIT_SECONDS = 60
_SIGNS_OF_LIFE = events.Key | events.MouseDown | events.MouseScrollUp | events.MouseScrollDown | events.AppFocus
_KEEP_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


@runtime_checkable
class Keyed(Protocol):
    def takes(self, event: events.Key) -> bool: ...


@dataclass
class Delivered(Message):
    then: Callable[[], object]


class Room(App[None]):
    CSS_PATH = "room.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, line: Line, *, read_only: bool = False) -> None:
        # Without this, Textual would turn the terminal's own colours into black on black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.line, self.read_only, self.settings = line, read_only, RoomSettings()
        with suppress(ConfigError):
            self.settings = line.config().room
        self.keymap, self.problem = keys.rebound(self.settings.keys)
        self.crash: Exception | None = None
        self.leaving = threading.Event()
        self.theme, self.animation_level = THEMES[self.settings.theme], "none"
        self._visited, self._title = time.monotonic(), ""
        self._feed = Feed(line, line.last_visit() if read_only else line.visit(), self._deliver)
        self._watcher = threading.Thread(target=self._follow, daemon=True)
        self.now = self._feed.glance()
        self.actions, self.home = Actions(self), Home()

    def get_default_screen(self) -> Home:
        return self.home

    def on_mount(self) -> None:
        outside.write(self, _KEEP_TITLE)
        self._entitle()
        self.call_after_refresh(self._watcher.start)
        if not self.is_headless:
            self.set_interval(_TERMINAL_SECONDS, _leave_if_terminal_is_gone)

    def on_unmount(self) -> None:
        self.leaving.set()
        self._visit()
        outside.write(self, _RESTORE_TITLE)
        if self._watcher.is_alive():
            self._watcher.join(2)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _SIGNS_OF_LIFE | events.AppBlur):
            self.home.stopwatch.touch(present=not isinstance(event, events.AppBlur))
            if time.monotonic() - self._visited > _VISIT_SECONDS:
                self._visit()
        if isinstance(event, events.Key) and self.is_running:
            await self._press(event)
        else:
            await super().on_event(event)

    async def _press(self, event: events.Key) -> None:
        """Each key has had its whole effect before the next is looked at.

        Textual would queue a burst, as SSH delivers one, for the screen that was there when it came. Text meant for a
        dialog would then be taken for actions.
        """
        screen = self.screen
        await screen._mounted_event.wait()
        if screen.focused is None and screen.AUTO_FOCUS:
            screen.set_focus(screen.query_one(screen.AUTO_FOCUS))
        if not (isinstance(screen, Keyed) and screen.takes(event)):
            _ = await self._check_bindings(event.key, priority=True) or await self._check_bindings(event.key)

    def on_delivered(self, message: Delivered) -> None:
        if not self.leaving.is_set():
            message.then()

    def open(self, name: str, *subject: str) -> None:
        """Go to a screen, each of which is imported when it is first wanted. Its own key leads home again."""
        screen = getattr(import_module(f"shiftline_tui.room.{name}"), f"{name.title()}Screen")
        again = isinstance(self.screen, screen) and not subject
        self.go_home()
        if not again:
            self.push_screen(screen(*subject))
            self.home.watch_time()

    def go_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def next_theme(self) -> str:
        names = list(THEMES)
        name = names[(list(THEMES.values()).index(self.theme) + 1) % len(names)]
        self.theme = THEMES[name]
        return name

    def say(self, text: str, *, failed: bool = False) -> None:
        severity: SeverityLevel = "error" if failed else "information"
        self.notify(safe(redact(text)), severity=severity, timeout=12 if failed else 4, markup=False)

    def tell(self, title: str, body: RenderableType) -> None:
        from shiftline_tui.room.dialogs import Help

        self.push_screen(Help(title, body))

    def reporting(self, task: Callable[[], object]) -> bool:
        """Whatever goes wrong becomes a toast, and so does any text that the task returns."""
        try:
            said = task()
        except Exception as error:
            self.say(str(error), failed=True)
            return False
        if said and isinstance(said, str):
            self.say(said)
        return True

    def later(self, then: Callable[[], object]) -> None:
        """From a thread, which touches no widget itself."""
        self.post_message(Delivered(then))

    def in_background(self, read: Callable[[], T], then: Callable[[T], object], failed: Callable[[], object]) -> None:
        def work() -> None:
            if not self.reporting(lambda: self.later(partial(then, read()))):
                self.later(failed)

        threading.Thread(target=work, daemon=True).start()

    def act(self, task: Callable[[], object]) -> None:
        """Change something in the background, and show the line afresh. Leaving the room waits for it."""
        threading.Thread(target=lambda: [self.reporting(step) for step in (task, self._feed.read)]).start()

    def _deliver(self, now: Snapshot) -> None:
        self.later(partial(self._take, now))

    def _take(self, now: Snapshot) -> None:
        before, self.now = self.now, now
        if self.settings.bell and {one.id for one in now.inbox} - {one.id for one in before.inbox}:
            self.bell()
        self._entitle()
        # Notes other than tickets are in no snapshot, so a screen may have news even where this has none.
        place = next(screen for screen in reversed(self.screen_stack) if isinstance(screen, Place))
        if now != before or place is not self.home:
            place.refreshed()

    def _entitle(self) -> None:
        status = self.now.status
        title = f"({status.waiting}) " * bool(status.waiting) + f"{status.product} · Shiftline"
        if title != self._title:
            self._title = self.title = title
            outside.write(self, f"\x1b]2;{' '.join(safe(title).split())}\a")

    def _visit(self) -> None:
        self._visited = time.monotonic()
        if not self.read_only:
            self.line.visit()

    def _follow(self) -> None:
        self.reporting(self._feed.read)
        if not self.is_headless:
            # Ten thousand tickets would otherwise be walked by every full collection, in the middle of a key.
            gc.freeze()
        for _ in self.line.changes(self.leaving):
            self.reporting(self._feed.read)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold a key."""
        self.crash = self._exception
        self._close_messages_no_wait()


def open_room(line: Line, *, read_only: bool = False) -> None:
    room = Room(line, read_only=read_only)
    room.run()
    if room.crash:
        raise ShiftlineError(
            f"The room crashed ({type(room.crash).__name__}: {redact(str(room.crash))}). Runs go on."
        ) from room.crash


def _leave_if_terminal_is_gone() -> None:
    """A connection can vanish with no hang-up signal, and Textual then spins on the dead terminal."""
    if not os.isatty(sys.__stdin__.fileno() if sys.__stdin__ else 0):
        os._exit(0)
