"""Every use of Textual's private API. Textual's minor version is pinned because any release may change these names."""

import re
from encodings import utf_8
from functools import partial
from typing import Any

from textual.app import App
from textual.drivers import linux_driver
from textual.screen import Screen

_LEGACY_MOUSE_REPORT = re.compile(rb"\x1b\[M...", re.DOTALL)


class QuietCrashApp(App[None]):
    """An app that keeps its crash in `crash` and prints nothing.

    Textual's own crash report prints local variables, which may hold an API key.
    """

    crash: Exception | None = None

    def panic(self, *renderables: object) -> None:
        """Textual calls this, with no exception and no exit status, when its input thread fails."""
        self._fatal_error()

    def _fatal_error(self) -> None:
        self.crash = self._exception or RuntimeError("the terminal's input could not be read")
        self._close_messages_no_wait()


async def wait_until_mounted(screen: Screen[Any]) -> None:
    await screen._mounted_event.wait()


async def run_binding(app: App[None], key: str) -> None:
    """Run the action that is bound to a key now, without going through a widget's message queue."""
    if not await app._check_bindings(key, priority=True):
        await app._check_bindings(key)


def write_to_terminal(app: App[None], sequence: str) -> None:
    if app._driver:
        app._driver.write(sequence)


class _InputDecoder(utf_8.IncrementalDecoder):
    def decode(self, input: Any, final: bool = False) -> str:
        return super().decode(_LEGACY_MOUSE_REPORT.sub(b"", input), final)


def tolerate_any_input() -> None:
    """Keep Textual reading after a byte that is not UTF-8, such as one in an old terminal's mouse report."""
    vars(linux_driver)["getincrementaldecoder"] = lambda encoding: partial(_InputDecoder, errors="replace")
