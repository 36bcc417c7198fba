"""One ticket being worked on in one lane, and the conditions on which that work may go on."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from shiftline.boundary.dependencies import setup_for
from shiftline.boundary.trees import Trees
from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.engine.reconcile import SETTLE_SECONDS
from shiftline.errors import Interrupted
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.memory.recall import barred
from shiftline.models.caller import Caller
from shiftline.vault.store import Unreadable
from shiftline.vault.tickets import Card, Ticket


@dataclass(frozen=True)
class Job:
    """`epoch` is the ticket's last move when the job began. After any other, the job's results count for nothing."""

    lanes: Lanes
    trees: Trees
    caller: Caller
    id: str
    card: Card
    epoch: int | None
    stopping: threading.Event
    latest_config: Callable[[], Config]

    @property
    def journal(self) -> Journal:
        return self.lanes.journal

    def setup_for(self, base: str) -> str:
        return setup_for(self.trees, self.journal, self.id, base)

    def superseded(self) -> bool:
        return views.place(self.journal, self.id).seq != self.epoch

    def cancelled(self) -> bool:
        """Whether a command that is running should be killed."""
        return self.stopping.is_set() or self.superseded()

    def check(self) -> None:
        """Asked before every model call and command."""
        if self.stopping.is_set():
            raise Interrupted("the engine was stopped")
        if views.pause(self.journal):
            raise Interrupted("the line is paused")
        if self.latest_config() != self.trees.config:
            raise Interrupted("the config changed, and the work goes on under the new one")
        ensure_room(self.trees.state, self.trees.vault)
        if reason := barred(self.lanes.vault, self.ticket().card.decision):
            raise Interrupted(reason)

    def ticket(self) -> Ticket:
        """The ticket as it is now, if it is still this job's."""
        for wait in (0, SETTLE_SECONDS):
            time.sleep(wait)
            if self.superseded():
                break
            try:
                ticket = self.lanes.vault.ticket(self.card)
            except Unreadable:
                continue
            if ticket.card.lane == self.card.lane:
                return ticket
        raise Interrupted("the ticket was moved, renamed or cannot be read")
