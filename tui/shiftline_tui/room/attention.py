"""How long a request is on screen while the operator is there."""

import time
from collections.abc import Callable

from shiftline.journal.views import Request

# Reading makes no input, so the operator counts as present for this long after their last.
IDLE_SECONDS = 60
# A lost connection ends the room without a word, and loses at most this much.
_KEEP_SECONDS = 30


class Stopwatch:
    def __init__(self, record: Callable[[Request, float], None], clock: Callable[[], float] = time.time) -> None:
        self._record, self._clock = record, clock
        self._request: Request | None = None
        self.touched = False
        self._counted_to, self._seconds = clock(), 0.0
        self._present_until = self._counted_to + IDLE_SECONDS

    def touch(self, present: bool = True) -> None:
        """A key was pressed, or the terminal gained or lost the focus."""
        self.touched = True
        self._count()
        self._present_until = self._counted_to + IDLE_SECONDS * present
        if self._seconds >= _KEEP_SECONDS:
            self._keep()

    def watch(self, request: Request | None) -> None:
        """What is on screen from now on."""
        if (request and request.id) != (self._request and self._request.id):
            self._count()
            self._keep()
            self._request = request

    def _count(self) -> None:
        now = self._clock()
        if self._request:
            self._seconds += max(0.0, min(now, self._present_until) - self._counted_to)
        self._counted_to = now

    def _keep(self) -> None:
        seconds, self._seconds = round(self._seconds, 2), 0.0
        if self._request and seconds:
            self._record(self._request, seconds)
