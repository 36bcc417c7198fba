"""A recorded decision that is being carried out, and the steps that the effects of request types are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shiftline.config import Config
from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Event, Outcome, RequestClosed, TicketMoved
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket, notice_move, tickets_waiting_on, unblock_ticket
from shiftline.lifecycle.transitions import Transition
from shiftline.vault.tickets import Card

if TYPE_CHECKING:
    from shiftline.journal.store import Journal
    from shiftline.repo.mirror import Mirror
    from shiftline.trees.making import Trees
    from shiftline.vault.notes import Note
    from shiftline.vault.store import Vault


@dataclass(frozen=True)
class Decision:
    """A decided request, with what its effect works on. Every step is safe to repeat after a crash.

    `still_stands` is the check of the request's type. `followers` are the approvals that land next, if this one lands.
    """

    vault: Vault
    journal: Journal
    trees: Trees
    request: views.Request
    still_stands: Callable[[Decision], bool]
    cancelled: Callable[[], bool]
    followers: Sequence[Decision] = ()

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def mirror(self) -> Mirror:
        return self.trees.mirror

    def confirm(self) -> None:
        """Raises unless the decision still stands."""
        self._void_if_moved()
        if not (self._is_pending() and self.still_stands(self)):
            raise Interrupted(f"{self.request.id} no longer stands")
        # The type's own checks may have waited for the network.
        self._void_if_moved()
        if not self._is_pending():
            raise Interrupted(f"{self.request.id} no longer stands")

    def closing(self, text: str, outcome: Outcome = "done") -> RequestClosed:
        return RequestClosed(ticket=self.request.ticket, request=self.request.id, outcome=outcome, text=text)

    def close(self, text: str = "", *events: Event, outcome: Outcome = "done") -> None:
        """Close the request and record `events` with it, unless it is closed already."""
        with self.journal.transaction():
            if self._is_pending():
                text = text or f"{self.request.id} is {self.request.verdict}."
                self.journal.append(*events, self.closing(text, outcome))

    def waiting_tickets(self) -> list[Card]:
        """The tickets that wait on the request. Call with the vault locked."""
        return tickets_waiting_on(self.vault, self.journal, self.request.id)

    def move(self, card: Card, transition: Transition, note: str, **details: Any) -> None:
        """Move a ticket on the line's behalf. `details` go to `move_ticket`."""
        move_ticket(self.vault, self.journal, card, transition, LINE, note, **details)

    def unblock(self, card: Card, note: str, **details: Any) -> str:
        return unblock_ticket(self.vault, self.journal, card, note, **details)

    def release(self, *events: Event, change: Callable[[Note], Note] = lambda note: note) -> None:
        """Send each waiting ticket back to the lane that it came from, and close the request."""
        with self.vault.locked():
            moves = []
            for card in self.waiting_tickets():
                lane = self.unblock(card, f"{self.request.id} {self.request.verdict}", change=change)
                moves.append(f"{card.id} goes back to {lane}.")
            self.close(" ".join(moves), *events)

    def shelve(self) -> None:
        """Move each waiting ticket to the backlog, and close the request."""
        with self.vault.locked():
            moves = []
            for card in self.waiting_tickets():
                self.move(card, transitions.SHELVED, f"{self.request.id} {self.request.verdict}")
                moves.append(f"{card.id} goes to backlog.")
            self.close(" ".join(moves))

    def _is_pending(self) -> bool:
        return views.request(self.journal, self.request.id).state == "decided"

    def _void_if_moved(self) -> None:
        """Void the request if the operator has moved its ticket since the decision, by command or in the note."""
        ticket = self.request.ticket
        if not ticket:
            return
        with self.vault.locked():
            card = self.vault.board().get(ticket)
            if card and not card.problem:
                notice_move(self.journal, self.vault.ticket(card).card)
        # A move during a push does not void the request at the time, so it is voided here.
        decided = views.decided_at(self.journal, self.request.id)
        for move in self.journal.events(TicketMoved, ticket=ticket, after=decided):
            if move.by == OPERATOR:
                self.close(f"{ticket} was moved to {move.target} by hand.", outcome="void")
