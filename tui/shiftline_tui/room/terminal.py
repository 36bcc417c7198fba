"""What the room asks of the terminal itself: its title, its clipboard, and whether it is still there."""

import base64
import logging
import os
import subprocess
import sys

from textual.app import App

from shiftline import ShiftlineError
from shiftline_tui.render.text import safe
from shiftline_tui.room.textual_private import write_to_terminal

log = logging.getLogger("shiftline")


# Terminals silently drop a longer sequence.
_MAX_COPIED_BYTES = 56_000


def save_title(app: App[None]) -> None:
    write_to_terminal(app, "\x1b[22;0t")


def restore_title(app: App[None]) -> None:
    write_to_terminal(app, "\x1b[23;0t")


def set_title(app: App[None], title: str) -> None:
    write_to_terminal(app, f"\x1b]2;{' '.join(safe(title).split())}\a")


def copy(app: App[None], text: str) -> None:
    """Copy with OSC 52. By default tmux ignores that sequence, so tmux is also given the text directly."""
    content = safe(text).encode()
    if len(content) > _MAX_COPIED_BYTES:
        raise ShiftlineError(f"That is over {_MAX_COPIED_BYTES:,} bytes, which is too long for a terminal to copy.")
    write_to_terminal(app, f"\x1b]52;c;{base64.b64encode(content).decode()}\a")
    if os.environ.get("TMUX") and not app.is_headless:
        try:
            subprocess.run(["tmux", "load-buffer", "-w", "-"], input=content, capture_output=True, timeout=2)
        except (OSError, subprocess.SubprocessError) as error:
            log.info("tmux did not take the copied text: %s", error)


def exit_if_gone() -> None:
    """Exit if the terminal is gone. A connection can drop without a hang-up signal, and Textual would then spin."""
    if not os.isatty(sys.__stdin__.fileno() if sys.__stdin__ else 0):
        os._exit(0)
