"""Shows which long step is running, and for how long, on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType

from shiftline_tui.render.text import plain

_TICK_SECONDS = 0.25
_FIRST_LINE_SECONDS = 3
_NEXT_LINE_SECONDS = 30


class StepProgress:
    """Shows the current step. A terminal gets one line that is redrawn, and a log gets a line every 30 seconds."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, highlight=False)
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)
        self._is_drawn = False
        self.start("")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()
        self._erase()

    def start(self, step: str) -> None:
        with self._lock:
            self._step = step
            self._started = time.monotonic()
            self._next_line = _FIRST_LINE_SECONDS

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Clear the line while something else is printed."""
        with self._lock:
            self._erase()
            yield

    def _keep_showing(self) -> None:
        while not self._finished.wait(_TICK_SECONDS):
            with self._lock:
                if self._step:
                    self._show(time.monotonic() - self._started)

    def _show(self, seconds: float) -> None:
        line = plain(f"… {seconds:.0f} s  {self._step}", "dim")
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._erase()
            line.truncate(self._console.width - 1, overflow="ellipsis")
            self._console.print(line, end="", soft_wrap=True)
            self._is_drawn = True
        elif seconds >= self._next_line:
            self._next_line += _NEXT_LINE_SECONDS
            self._console.print(line, soft_wrap=True)

    def _erase(self) -> None:
        if self._is_drawn:
            self._console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))
            self._is_drawn = False
