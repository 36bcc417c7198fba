"""Shows which long step is running, for how long, and its latest output, on standard error."""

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
    """Shows the current step. In a terminal it is redrawn, and a log gets it every 30 seconds."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, highlight=False)
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)
        self._lines_drawn = 0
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
            self._output = ""
            self._started = time.monotonic()
            self._next_line = _FIRST_LINE_SECONDS

    def show_output(self, line: str) -> None:
        self._output = line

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
        lines = [plain(f"… {seconds:.0f} s  {self._step}", "dim")]
        if output := " ".join(self._output.split()):
            lines.append(plain(f"    {output}", "dim"))
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._erase()
            for line in lines:
                line.truncate(self._console.width - 1, overflow="ellipsis")
            self._console.print(*lines, sep="\n", end="", soft_wrap=True)
            self._lines_drawn = len(lines)
        elif seconds >= self._next_line:
            self._next_line += _NEXT_LINE_SECONDS
            self._console.print(*lines, sep="\n", soft_wrap=True)

    def _erase(self) -> None:
        for above in reversed(range(self._lines_drawn)):
            self._console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))
            if above:
                self._console.control(Control.move(y=-1))
        self._lines_drawn = 0
