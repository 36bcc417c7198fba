"""Measures how long each request is on screen while the operator is present."""

import time
from collections.abc import Callable

from shiftline_tui.room.open_product import Owned

# Reading produces no input, so the operator counts as present for this long after their last input.
IDLE_SECONDS = 60
# A lost connection ends the room without warning, so the time is saved this often.
_SAVE_SECONDS = 30


class Stopwatch:
    def __init__(self, record: Callable[[Owned, float], None], clock: Callable[[], float] = time.time) -> None:
        self.touched = False
        self._record = record
        self._clock = clock
        self._request: Owned | None = None
        self._unsaved_seconds = 0.0
        self._counted_until = clock()
        self._present_until = self._counted_until + IDLE_SECONDS

    def touch(self, present: bool = True) -> None:
        """Call this when a key is pressed, or when the terminal gains or loses the focus."""
        self.touched = True
        self._count()
        self._present_until = self._counted_until + (IDLE_SECONDS if present else 0)
        if self._unsaved_seconds >= _SAVE_SECONDS:
            self._save()

    def watch(self, request: Owned | None) -> None:
        """Count the time from now on towards this request."""
        if (request and request.key) != (self._request and self._request.key):
            self._count()
            self._save()
            self._request = request

    def _count(self) -> None:
        now = self._clock()
        if self._request:
            self._unsaved_seconds += max(0.0, min(now, self._present_until) - self._counted_until)
        self._counted_until = now

    def _save(self) -> None:
        seconds = round(self._unsaved_seconds, 2)
        self._unsaved_seconds = 0.0
        if self._request and seconds:
            self._record(self._request, seconds)
