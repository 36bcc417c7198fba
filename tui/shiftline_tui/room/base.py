"""What the screens may use of the room: its state, toasts and background work. This module imports no screen."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from rich.text import Text
from textual.message import Message

from shiftline import ConfigError, Line, Product, Remedies, RoomSettings, ShiftlineError, listed_vaults
from shiftline_tui.render.text import plain
from shiftline_tui.room import keys
from shiftline_tui.room.open_product import OpenProduct, Snapshot
from shiftline_tui.room.textual_private import QuietCrashApp

log = logging.getLogger("shiftline")


T = TypeVar("T")
THEMES = {"terminal": "ansi-dark", "dark": "textual-dark", "light": "textual-light"}


@dataclass
class UiCall(Message):
    """A function that a background thread wants to have called on the UI thread."""

    function: Callable[[], object]


@dataclass
class _Toast:
    text: Text
    failed: bool
    seconds_left: int


class BaseRoom(QuietCrashApp):
    """The room without its screens. `Room` adds them, and implements the methods that need them."""

    def __init__(self, opened: Line | Sequence[Product], *, read_only: bool = False) -> None:
        # Without this, NO_COLOR would make Textual draw the terminal's own colours as black on black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.read_only = read_only
        self.closing = threading.Event()
        self.products: list[OpenProduct] = []
        # Why each of the other products could not be opened, by its name.
        self.unopened: dict[str, str] = {}
        self.shows_all = not isinstance(opened, Line)
        self.take_products([Product("", opened.root, opened)] if isinstance(opened, Line) else opened)
        if not self.products:
            raise ShiftlineError("\n".join(f"{name}: {problem}" for name, problem in self.unopened.items()))
        # The product that every screen but the inbox shows. With all products shown, it follows the selected request.
        self.product = self.products[0]
        self.settings = _room_settings(self.line)
        self.keymap, self.keymap_problem = keys.rebind(self.settings.keys)
        self.theme = THEMES[self.settings.theme]
        self.name_keys_in_reasons()
        self.animation_level = "none"
        self._toasts: list[_Toast] = []

    @property
    def line(self) -> Line:
        return self.product.line

    @property
    def snapshot(self) -> Snapshot:
        return self.product.snapshot

    @property
    def shown_products(self) -> list[OpenProduct]:
        return self.products if self.shows_all else [self.product]

    @property
    def has_other_products(self) -> bool:
        return bool(self.products[1:] or self._other_vaults)

    @cached_property
    def _other_vaults(self) -> set[str]:
        return listed_vaults(self.line.root).keys() - {self.product.name}

    def take_products(self, listed: Sequence[Product]) -> None:
        """Set the room's products. Those that are open already keep their state."""
        known = {product.line: product for product in self.products}
        products = []
        self.unopened = {product.name: product.problem for product in listed if not product.line}
        for name, line in ((product.name, product.line) for product in listed if product.line):
            try:
                products.append(known.get(line) or OpenProduct(line, name, self._deliver_snapshot))
            except (ShiftlineError, OSError, sqlite3.Error) as error:
                self.unopened[name] = line.redact(str(error))
                continue
            products[-1].name = name or products[-1].name
            if not self.read_only:
                # The visit is recorded so that a first summary's start, one day ago, does not move with the clock.
                line.visit(products[-1].since)
        self.products = products

    def name_keys_in_reasons(self) -> None:
        """Have each ticket's reason give the room's keys, in place of the commands that do the same."""
        move, start = self.key_for("move"), self.key_for("start")
        remedies = Remedies(lambda ticket, lane: f"moving {ticket} to {lane} with {move}", f"{start} starts it")
        for product in () if self.read_only else self.products:
            product.line.remedies = remedies

    def redact(self, text: str) -> str:
        for product in self.products:
            text = product.line.redact(text)
        return text

    def switch_to(self, product: OpenProduct | None) -> None:
        """Go home, and show one product or all of them."""
        raise NotImplementedError

    def show_request_of(self, ticket: str) -> bool:
        """Go home, and select the ticket's request. Returns whether it has one."""
        raise NotImplementedError

    def open_screen(self, name: str, *subject: str) -> None:
        """Go to a screen, optionally on a ticket or run."""
        raise NotImplementedError

    def update_bars(self) -> None:
        """Update the rows around the screen that is open."""
        raise NotImplementedError

    def show_snapshot(self, product: OpenProduct, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def go_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def key_for(self, action: str) -> str:
        return next(keys.key_label(key) for group in self.keymap.values() for key in group if key.name == action)

    def toast(self, text: str, *, failed: bool = False) -> None:
        """Show a message for a while, in rows of its own above the footer, so that it covers nothing."""
        shown = plain(f" {self.redact(text)}", "bold red" if failed else "bold cyan")
        self.call_on_ui_thread(partial(self._add_toast, _Toast(shown, failed, 12 if failed else 4)))

    def toast_text(self) -> Text:
        """The errors that are still to be read, and the latest other messages."""
        others = [toast.text for toast in self._toasts if not toast.failed]
        return Text("\n").join([*(toast.text for toast in self._toasts if toast.failed), *others[-2:]])

    def _add_toast(self, toast: _Toast) -> None:
        self._toasts = [*(other for other in self._toasts if other.text != toast.text), toast]
        self.update_bars()
        self.set_timer(1, partial(self._age, toast))

    def _age(self, toast: _Toast) -> None:
        # Time behind a dialog does not count, since the message may not be readable then.
        if self.screen_stack and not self.screen.is_modal:
            toast.seconds_left -= 1
        if toast.seconds_left:
            self.set_timer(1, partial(self._age, toast))
        else:
            self._toasts = [other for other in self._toasts if other is not toast]
            self.update_bars()

    def attempt(self, task: Callable[[], object]) -> bool:
        """Run a task, and return whether it succeeded. Its error, or the text that it returns, is shown as a toast."""
        try:
            result = task()
        except Exception as error:
            log.info("the room showed %s: %s", type(error).__name__, self.redact(str(error)))
            self.toast(str(error), failed=True)
            return False
        if result and isinstance(result, str):
            self.toast(result)
        return True

    def call_on_ui_thread(self, function: Callable[[], object]) -> None:
        """Queue a call on the UI thread, without waiting for it. Background threads must not touch a widget."""
        self.post_message(UiCall(function))

    def on_ui_call(self, message: UiCall) -> None:
        # The screens are removed before `closing` is set.
        if self.is_running and not self.closing.is_set():
            message.function()

    def read_in_background(
        self, read: Callable[[], T], on_result: Callable[[T], object], on_failure: Callable[[], object]
    ) -> None:
        """Call `read` in a thread, and then one of the two callbacks on the UI thread."""

        def read_and_deliver() -> None:
            self.call_on_ui_thread(partial(on_result, read()))

        def work() -> None:
            if not self.attempt(read_and_deliver):
                self.call_on_ui_thread(on_failure)

        threading.Thread(target=work, daemon=True).start()

    def change_in_background(self, task: Callable[[], object], product: OpenProduct | None = None) -> None:
        """Run a task that changes a line, and then read a new snapshot. The process does not exit before it ends."""
        read = (product or self.product).read

        def work() -> None:
            self.attempt(task)
            self.attempt(read)

        threading.Thread(target=work).start()

    def reload(self) -> None:
        self.change_in_background(lambda: None)

    def _deliver_snapshot(self, product: OpenProduct, snapshot: Snapshot) -> None:
        self.call_on_ui_thread(partial(self.show_snapshot, product, snapshot))


def _room_settings(line: Line) -> RoomSettings:
    try:
        return line.config().room
    except ConfigError as error:
        # The banner shows the error, so the room must still open.
        log.info("the room uses its default settings: %s", error)
        return RoomSettings()
