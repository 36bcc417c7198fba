"""The only code that moves a ticket. A move changes the note and the journal, and survives a crash between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import (
    LINE,
    OPERATOR,
    RequestClosed,
    RequestOpened,
    RunEnded,
    SentBack,
    TicketMoved,
    TicketMoving,
)
from shiftline.journal.identity import used_ids
from shiftline.journal.opening import open_request
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.lane import KEEPS_RUNS, WORKED, Lane
from shiftline.lifecycle.transitions import Transition
from shiftline.vault.notes import Note
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, card_of


@dataclass(frozen=True)
class Lanes:
    vault: Vault
    journal: Journal

    def add(self, title: str, body: str, fields: Mapping[str, str | list[str]], by: str, name: str = "") -> Card:
        with self.vault.locked():
            card = self.vault.add_ticket(title, body, fields, used_ids(self.journal))
            self.journal.append(
                TicketMoved(ticket=card.id, source=None, target=card.lane or "", by=by, note=card.title, name=name)
            )
            return card

    def give_id(self, path: str) -> str:
        return self.vault.give_id(path, used_ids(self.journal))

    def move(
        self,
        card: Card,
        transition: Transition,
        by: str,
        note: str = "",
        *,
        to: str | None = None,
        name: str = "",
        change: Callable[[Note], Note] = lambda note: note,
        opens: RequestOpened | None = None,
        closes: RequestClosed | None = None,
        sent_back: SentBack | None = None,
        ended: RunEnded | None = None,
    ) -> None:
        """Move a ticket out of the lane that `card` shows. Raises `Interrupted` if it has left that lane meanwhile."""
        target = transition.target_from(card.lane, to).value
        moved = TicketMoved(ticket=card.id, source=card.lane, target=target, by=by, note=note, name=name)
        moving = TicketMoving(ticket=card.id, move=moved, opens=opens, closes=closes, sent_back=sent_back, ended=ended)

        def write(current: Note) -> Note:
            if card_of(card.path, current).lane != card.lane:
                raise Interrupted(f"{card.id} was moved by hand")
            return change(current).with_field("lane", target)

        with self.vault.locked():
            # Noticing first would accept the very lane that is disputed.
            if transition is not transitions.DISPUTED:
                self.notice(self.vault.ticket(card).card)
            write(self.vault.note(card.path))
            self.journal.append(moving)
            self.vault.edit(card.path, write, f"Move {card.id} from {card.lane} to {target}")
            self._complete(moving)

    def block(self, card: Card, request: RequestOpened, ended: RunEnded | None = None) -> None:
        self.move(card, transitions.BLOCKED, request.by, request.title, opens=request, ended=ended)

    def unblock(self, card: Card, note: str, **details: Any) -> str:
        """Send a blocked ticket back to the lane that it came from, which is returned. `details` are as for `move`."""
        source = views.place(self.journal, card.id or "").source
        lane = source if source in WORKED else Lane.READY
        self.move(card, transitions.UNBLOCKED, LINE, note, to=lane, **details)
        return lane or ""

    def waiting_on(self, request_id: str) -> list[Card]:
        """The tickets that wait on a request, after any move by hand. Call with the vault locked."""
        board = self.vault.board()
        cards = []
        for ticket, place in views.places(self.journal).items():
            if place.request == request_id:
                card = self.vault.ticket(board.find(ticket)).card
                self.notice(card)
                if views.place(self.journal, ticket).request == request_id:
                    cards.append(card)
        return cards

    def notice(self, card: Card) -> None:
        """Bring the journal in line with a note's lane. Call with the vault locked."""
        self.notice_lane(card.id or "", card.lane or "")

    def notice_lane(self, ticket: str, lane: str) -> None:
        place = views.place(self.journal, ticket)
        if place.lane == lane:
            return
        if place.moving and place.moving.move.target == lane:
            self._complete(place.moving)
        else:
            moved = TicketMoved(ticket=ticket, source=place.lane, target=lane, by=OPERATOR)
            self._complete(TicketMoving(ticket=ticket, move=moved))

    def _complete(self, moving: TicketMoving) -> None:
        journal = self.journal
        move = moving.move
        ticket = moving.ticket or ""
        with journal.transaction():
            journal.append(*filter(None, [moving.closes, moving.ended]))
            if move.by == OPERATOR:
                self._void_requests(ticket, f"{ticket} was moved to {move.target} by hand.")
            if move.by == OPERATOR or move.target not in KEEPS_RUNS:
                for run in views.runs(journal, ticket=ticket):
                    if run.live:
                        journal.append(
                            RunEnded(ticket=ticket, run=run.id, outcome="stopped", reason="the ticket was moved")
                        )
            request_id = open_request(journal, moving.opens) if moving.opens else None
            journal.append(move.model_copy(update={"request": request_id}), *filter(None, [moving.sent_back]))

    def _void_requests(self, ticket: str, reason: str) -> None:
        """A request whose commit is being pushed is left to the code that pushes it, which learns the result."""
        for request in views.unsettled(self.journal, ticket=ticket):
            if not views.is_landing(self.journal, request):
                self.journal.append(RequestClosed(ticket=ticket, request=request.id, outcome="void", text=reason))
