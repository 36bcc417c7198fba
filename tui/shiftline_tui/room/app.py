"""The control room. It is a client of the line: closing it stops nothing."""

import os
import sys

from textual import events
from textual.app import App

from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline_tui.room.home import Home

_TERMINAL_SECONDS = 2
_SIGNS_OF_LIFE = events.Key | events.MouseDown | events.MouseScrollUp | events.MouseScrollDown | events.AppFocus


class Room(App[None]):
    CSS_PATH = "room.tcss"
    TITLE = "Shiftline"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, line: Line, *, read_only: bool = False) -> None:
        super().__init__()
        self.home = Home(line, read_only)
        self.crash: Exception | None = None
        self.theme = "ansi-dark"
        self.animation_level = "none"

    def on_mount(self) -> None:
        self.push_screen(self.home)
        if not self.is_headless:
            self.set_interval(_TERMINAL_SECONDS, _leave_if_terminal_is_gone)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _SIGNS_OF_LIFE | events.AppBlur):
            self.home.stopwatch.touch(present=not isinstance(event, events.AppBlur))
        await super().on_event(event)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold a key."""
        self.crash = self._exception
        self._close_messages_no_wait()


def open_room(line: Line, *, read_only: bool = False) -> None:
    room = Room(line, read_only=read_only)
    room.run()
    if room.crash:
        raise ShiftlineError(
            f"The room crashed ({type(room.crash).__name__}: {room.crash}). Runs go on."
        ) from room.crash


def _leave_if_terminal_is_gone() -> None:
    """A connection can vanish with no hang-up signal, and Textual then spins on the dead terminal."""
    if not os.isatty(sys.__stdin__.fileno() if sys.__stdin__ else 0):
        os._exit(0)
