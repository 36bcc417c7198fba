"""The only code that moves a ticket. A move changes the note and the journal, and survives a crash between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.asking import open_request
from shiftline.journal.events import (
    OPERATOR,
    RequestClosed,
    RequestOpened,
    RunEnded,
    SentBack,
    TicketMoved,
    TicketMoving,
)
from shiftline.journal.store import Journal
from shiftline.vault.notes import Note
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, card_of

DELETED = "deleted"


@dataclass(frozen=True)
class Lanes:
    vault: Vault
    journal: Journal

    def add(self, title: str, body: str, fields: Mapping[str, str | list[str]], by: str) -> Card:
        with self.vault.locked():
            card = self.vault.add_ticket(title, body, fields, views.places(self.journal))
            self.journal.append(
                TicketMoved(ticket=card.id, source=None, target=card.lane or "", by=by, note=card.title)
            )
            return card

    def give_id(self, path: str) -> str:
        return self.vault.give_id(path, views.places(self.journal))

    def move(
        self,
        card: Card,
        target: str,
        by: str,
        note: str = "",
        *,
        change: Callable[[Note], Note] = lambda note: note,
        opens: RequestOpened | None = None,
        closes: RequestClosed | None = None,
        sent_back: SentBack | None = None,
        ended: RunEnded | None = None,
    ) -> None:
        """Move a ticket out of the lane that `card` shows. If it has left that lane meanwhile, nothing happens."""
        moved = TicketMoved(ticket=card.id, source=card.lane, target=target, by=by, note=note)
        moving = TicketMoving(ticket=card.id, move=moved, opens=opens, closes=closes, sent_back=sent_back, ended=ended)

        def write(current: Note) -> Note:
            if card_of(card.path, current).lane != card.lane:
                raise Interrupted(f"{card.id} was moved by hand")
            return change(current).with_field("lane", target)

        with self.vault.locked():
            self.notice(self.vault.ticket(card).card)
            write(self.vault.note(card.path))
            self.journal.append(moving)
            self.vault.edit(card.path, write, f"Move {card.id} from {card.lane} to {target}")
            self._complete(moving)

    def block(self, card: Card, request: RequestOpened, ended: RunEnded | None = None) -> None:
        self.move(card, "blocked", request.by, request.title, opens=request, ended=ended)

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
        journal, move, ticket = self.journal, moving.move, moving.ticket or ""
        with journal.transaction():
            journal.append(*filter(None, [moving.closes, moving.ended]))
            if move.by == OPERATOR:
                for request in views.unsettled(journal, ticket=ticket):
                    text = f"{ticket} was moved to {move.target} by hand."
                    journal.append(RequestClosed(ticket=ticket, request=request.id, outcome="void", text=text))
            # A run outlives a move only into or out of `blocked`, where it waits for the operator.
            if move.by == OPERATOR or move.target not in ("blocked", "idea", "building"):
                for run in views.runs(journal, ticket=ticket):
                    if run.live:
                        journal.append(
                            RunEnded(ticket=ticket, run=run.id, outcome="stopped", reason="the ticket was moved")
                        )
            request_id = open_request(journal, moving.opens) if moving.opens else None
            journal.append(move.model_copy(update={"request": request_id}), *filter(None, [moving.sent_back]))
