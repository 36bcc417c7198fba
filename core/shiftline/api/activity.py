"""What has happened on the line, and what it has cost."""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from shiftline.api.tickets import TicketsApi
from shiftline.engine.file_changes import changes
from shiftline.errors import Later, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import BoundarySeen
from shiftline.journal.store import Entry
from shiftline.journal.views import BusLine, Run, Spend
from shiftline.log import ignoring
from shiftline.reports.overview import Digest, digest_of
from shiftline.reports.status import Status, status_of
from shiftline.sandbox.settings import settings_of, unseen_changes
from shiftline.vault.lane import DELETED, Lane
from shiftline.vault.tickets import parse_choice

if TYPE_CHECKING:
    from shiftline.context.transcript import Transcript
    from shiftline.models.caching import Message
    from shiftline.reports.client import ClientReport
    from shiftline.reports.figures import Report, ReportGroup
    from shiftline.reports.run_context import Ledger
    from shiftline.sandbox.live_output import RunningCommand


_FIRST_VISIT_SECONDS = 86400


class ActivityApi(TicketsApi):
    def status(self) -> Status:
        return status_of(self.vault, self.journal, self.config, self._on_duty())

    def digest(self, since: float) -> Digest:
        digest = digest_of(self.journal, since)
        return replace(digest, spend=replace(digest.spend, usd=self._less_reserved(digest.spend.usd, since)))

    def visit(self, at: float | None = None) -> float:
        """Note that this person has caught up, now or `at` that time. Returns when they last had."""
        before = self.last_visit()
        with ignoring(OSError, doing="record the visit"):
            self._visit_file.parent.mkdir(exist_ok=True)
            self._visit_file.touch()
            os.utime(self._visit_file, (at, at) if at else None)
        return before

    def last_visit(self) -> float:
        """When this person last visited. Before their first visit, that counts as a day ago."""
        with suppress(FileNotFoundError):
            return self._visit_file.stat().st_mtime
        return time.time() - _FIRST_VISIT_SECONDS

    @property
    def _visit_file(self) -> Path:
        return self.vault.private / "visits" / hashlib.sha256(self.operator.encode()).hexdigest()[:16]

    def acknowledge(self, changes: Sequence[str]) -> None:
        """Record that the operator has seen these changes to `[boundary]`, as `status` gave them."""
        settings = settings_of(self.config(), self.vault.root, self.vault.secrets)
        if unseen_changes(self.journal, settings) != list(changes):
            raise ShiftlineError("The boundary has changed again. Look once more.")
        self.journal.append(BoundarySeen(settings=settings, name=self.operator))

    @overload
    def report(self, since: str = "", until: str = "", *, by: Literal["model", "kind"]) -> list[ReportGroup]: ...  # type: ignore[overload-overlap]
    @overload
    def report(self, since: str = "", until: str = "", by: str = "") -> list[Report]: ...
    def report(self, since: str = "", until: str = "", by: str = "") -> list[Report] | list[ReportGroup]:
        """One report for the period, one for each `hour`, `day`, `week` or `month`, or a row by `model` or `kind`."""
        from shiftline.policy.tracking import rule_records
        from shiftline.reports.figures import GROUPINGS, STEPS, groups, reports

        by = by and parse_choice((*STEPS, *GROUPINGS), by, "grouping")
        if by in GROUPINGS:
            return groups(self.journal, *self._periods(since, until, "")[0], by)
        now, spans = time.time(), self._periods(since, until, by)
        gone = (ticket for ticket, place in views.places(self.journal).items() if place.lane == DELETED)
        dropped = [*gone, *(card.id or "" for card in self.tickets() if card.lane == Lane.DROPPED)]
        records = rule_records(self.vault, self.journal, self.config(), [end for _, end in spans])
        found = reports(self.journal, spans, dropped, records)
        if (last := found[-1]).since <= now < last.until:
            found[-1] = replace(last, spend_usd=round(self._less_reserved(last.spend_usd, last.since), 6))
        return found

    def unread_files(self) -> list[str]:
        """A sentence for each file in the vault that looks like a note or an agent, and that the line does not read."""
        from shiftline.memory.unread import unread_files

        return unread_files(self.vault)

    def client_report(self, since: str = "", until: str = "") -> ClientReport:
        """What shipped and was reverted in a period, and what is in progress or waits on the client now."""
        from shiftline.reports.client import client_report

        (span,) = self._periods(since, until, "")
        # A report under one client's name must not list another's work.
        with ignoring(Later, doing="compare the vault with its product"):
            self._product()
        return client_report(self.vault, self.journal, self.config(), self._trees, *span)

    def _periods(self, since: str, until: str, step: str) -> list[tuple[float, float]]:
        from shiftline.reports.figures import periods

        return periods(since, until, step, self.config().clock.zone, self.journal.first_moment() or time.time())

    def running_commands(self, ticket: str) -> list[RunningCommand]:
        """The commands that are running for a ticket, each with the end of what it has printed so far."""
        from shiftline.sandbox.live_output import running_commands

        return running_commands(self.vault.output, ticket) if self._on_duty() else []

    def bus(self, ticket: str | None = None, last: int = -1, agent: str | None = None) -> list[BusLine]:
        return views.bus(self.journal, ticket=ticket, last=last, sender=agent)

    def log(self, ticket: str | None = None, last: int = -1) -> list[Entry]:
        """The journal's events."""
        return self.journal.entries(ticket=ticket, last=last)

    def runs(self, last: int = -1, **equal: str) -> list[Run]:
        """The runs with the given `id`, `ticket`, `agent` or `state`."""
        return views.runs(self.journal, last=last, **equal)

    def spend(self, **equal: str) -> Spend:
        """What the model calls have cost, in all or for a `ticket` or `run`."""
        spend = views.spend(self.journal, since=0, **equal)
        return spend if "feature" in equal else replace(spend, usd=self._less_reserved(spend.usd, 0, **equal))

    def _less_reserved(self, usd: float, since: float, **equal: str) -> float:
        """What is held for a call in flight is not spent yet. Without an engine, that call was cut off."""
        held = views.reserved(self.journal, since=since, **equal)
        return max(0.0, round(usd - held, 9)) if held and self._on_duty() else usd

    def transcript(self, run: str) -> list[Message]:
        """A run's messages, including those that were compacted away."""
        return self.run_record(run).messages

    def run_record(self, run: str) -> Transcript:
        """A run's transcript, with what the line noted beside each message."""
        from shiftline.context.transcript import Transcript
        from shiftline.reports.run_context import find_run

        return Transcript(self.vault.transcript(find_run(self.vault, self.journal, run)[1]), self.vault.secrets)

    def context(self, run: str) -> Ledger:
        """What a run was sent on each turn, and what that cost."""
        from shiftline.reports.run_context import ledger_of

        return ledger_of(self.vault, self.journal, run)

    def changes(self, stop: threading.Event) -> Iterator[None]:
        """Yields whenever anything that a front end shows may have changed, until `stop` is set."""
        return changes(self.vault, self.journal, stop)
