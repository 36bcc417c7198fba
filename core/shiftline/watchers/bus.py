"""Passes each new line of the bus to whoever runs the engine."""

from collections.abc import Callable

from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.journal import views
from shiftline.journal.store import Journal


class BusWatcher(Watcher):
    phase = Phase.LAST

    def __init__(self, journal: Journal, report: Callable[[views.BusLine], None]) -> None:
        self._journal = journal
        self._report = report
        self._reported = journal.head()

    def look(self, round_: Round) -> None:
        for line in views.bus(self._journal, after=self._reported):
            self._reported = line.seq
            self._report(line)
