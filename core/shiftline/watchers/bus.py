"""Passes each new line of the bus to a callback, which may print it."""

from collections.abc import Callable

from shiftline.engine.watcher import Round, Watcher
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.vault.store import Vault


class BusWatcher(Watcher):
    def __init__(self, vault: Vault, journal: Journal, report: Callable[[views.BusLine], None]) -> None:
        super().__init__(vault, journal)
        self._report = report
        self._reported = journal.head()

    def after_round(self, round_: Round) -> None:
        for line in views.bus(self.journal, after=self._reported):
            self._reported = line.seq
            self._report(line)
