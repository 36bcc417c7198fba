"""What has happened on the line, and what it has cost."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from shiftline.boundary.settings import settings_of, unseen_changes
from shiftline.engine.watch import changes
from shiftline.errors import ShiftlineError
from shiftline.gate.lanes import DELETED
from shiftline.journal import views
from shiftline.journal.events import BoundarySeen
from shiftline.journal.store import Entry
from shiftline.journal.views import BusLine, Run, Spend
from shiftline.line.ticketing import Ticketing
from shiftline.overview import Digest, digest_of
from shiftline.status import Status, status_of

if TYPE_CHECKING:
    from shiftline.context.transcript import Transcript
    from shiftline.ledger import Ledger
    from shiftline.models.client import Message
    from shiftline.report import Report


_VISITED = "visited"
_FIRST_VISIT_SECONDS = 86400


class Looking(Ticketing):
    def status(self) -> Status:
        return status_of(self._lanes, self.config, self._on_duty())

    def digest(self, since: float) -> Digest:
        return digest_of(self.journal, since)

    def visit(self) -> float:
        """Note that the operator is here. Returns when they last were."""
        before = self.last_visit()
        with suppress(OSError):
            (self.vault.private / _VISITED).touch()
        return before

    def last_visit(self) -> float:
        """Before the first, a day ago."""
        with suppress(OSError):
            return (self.vault.private / _VISITED).stat().st_mtime
        return time.time() - _FIRST_VISIT_SECONDS

    def acknowledge(self, changes: Sequence[str]) -> None:
        """Take the boundary's `changes`, as `status` gave them, off the screen."""
        settings = settings_of(self.config(), self.vault.root)
        if unseen_changes(self.journal, settings) != list(changes):
            raise ShiftlineError("The boundary has changed again. Look once more.")
        self.journal.append(BoundarySeen(settings=settings))

    def report(self, since: str = "", until: str = "", by: str = "") -> list[Report]:
        """One for the whole period, or one for each `day`, `week` or `month` of it."""
        from shiftline.report import periods, reports

        first = self.journal.query("SELECT at FROM events ORDER BY seq LIMIT 1")
        spans = periods(since, until, by, self.config().clock.zone, first[0][0] if first else time.time())
        gone = (ticket for ticket, place in views.places(self.journal).items() if place.lane == DELETED)
        return reports(self.journal, spans, [*gone, *(one.id or "" for one in self.tickets() if one.lane == "dropped")])

    def bus(self, ticket: str | None = None, last: int = -1, agent: str | None = None) -> list[BusLine]:
        return views.bus(self.journal, ticket=ticket, last=last, sender=agent)

    def log(self, ticket: str | None = None, last: int = -1) -> list[Entry]:
        return self.journal.entries(ticket=ticket, last=last)

    def runs(self, last: int = -1, **equal: str) -> list[Run]:
        return views.runs(self.journal, last=last, **equal)

    def spend(self, **equal: str) -> Spend:
        return views.spend(self.journal, since=0, **equal)

    def transcript(self, run: str) -> list[Message]:
        """Its whole history, whatever has been compacted."""
        return self.run_record(run).messages

    def run_record(self, run: str) -> Transcript:
        """Its transcript, with what the line noted beside each message."""
        from shiftline.context.transcript import Transcript
        from shiftline.ledger import find_run

        return Transcript(self.vault.transcript(find_run(self._lanes, run)[1]))

    def context(self, run: str) -> Ledger:
        from shiftline.ledger import ledger_of

        return ledger_of(self._lanes, run)

    def changes(self, stop: threading.Event) -> Iterator[None]:
        """Yields whenever anything that a front end shows may have changed, until `stop` is set."""
        return changes(self._lanes, stop)
