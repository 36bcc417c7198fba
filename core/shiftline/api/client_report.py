"""The state of the work as a client wants to know it: by ticket, with dates and names, and no other detail."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from shiftline.config import Config
from shiftline.journal import views
from shiftline.journal.events import Merged, Reverted
from shiftline.lifecycle.lane import FINISHED, IN_DEVELOPMENT, Lane
from shiftline.lifecycle.moves import Lanes
from shiftline.memory.recall import decisions_in
from shiftline.vault.board import Board
from shiftline.vault.tickets import Card

# A ticket with this label waits on the client, in whatever lane it is.
CLIENT_LABEL = "client"
_STAGES: dict[str | None, str] = {
    Lane.IDEA: "accepted, not yet planned",
    Lane.READY: "planned, not yet built",
    Lane.BUILDING: "being built",
    Lane.REVIEW: "built, and in review",
    Lane.BLOCKED: "on hold",
}


@dataclass(frozen=True)
class Item:
    """`on` is when it happened, or since when it has stood so. `usd` is all that the ticket's model calls have cost."""

    ticket: str
    title: str
    on: date | None
    note: str
    usd: float
    unpriced_calls: int


@dataclass(frozen=True)
class ClientReport:
    """The `note` of a shipped or reverted ticket names who approved that."""

    product: str
    since: date
    until: date
    shipped: list[Item]
    reverted: list[Item]
    in_progress: list[Item]
    waiting: list[Item]


def client_report(lanes: Lanes, config: Config, since: float, until: float) -> ClientReport:
    journal = lanes.journal
    board = lanes.vault.board()
    spent = views.spend_by_ticket(journal)

    def day(at: float) -> date:
        return datetime.fromtimestamp(at, config.clock.zone).date()

    def item(ticket: str, at: float | None, note: str) -> Item:
        card = board.get(ticket)
        asked = [] if card else views.merge_requests(journal, ticket=ticket)
        title = card.title if card else asked[-1].asks.title if asked else ticket
        return Item(ticket, title, day(at) if at else None, note, *spent.get(ticket, (0, 0)))

    shipped, reverted = [], []
    for entry in journal.entries([Merged, Reverted], after=journal.last_before(since)):
        ticket = entry.event.ticket or ""
        if entry.at < until and isinstance(entry.event, Merged):
            shipped.append(item(ticket, entry.at, _approver(lanes, entry.event)))
        elif entry.at < until and isinstance(entry.event, Reverted):
            reverted.append(item(ticket, entry.at, _reverter(lanes, entry.event)))
    moved = dict(map(tuple, journal.query("SELECT lanes.ticket, at FROM lanes JOIN events USING (seq)")))
    waiting = dict(_waiting_on_client(lanes, board))
    active = [card for card in board.cards if card.id and card.lane in _STAGES and card.id not in waiting]
    return ClientReport(
        product=config.product_name,
        since=day(since),
        until=day(until - 1),
        shipped=shipped,
        reverted=reverted,
        in_progress=[item(card.id or "", moved.get(card.id), _stage(lanes, card)) for card in active],
        waiting=[item(ticket, moved.get(ticket), need) for ticket, need in waiting.items()],
    )


def _stage(lanes: Lanes, card: Card) -> str:
    was_built = card.lane in IN_DEVELOPMENT and views.merge_requests(lanes.journal, ticket=card.id or "")
    return "being reworked" if was_built else _STAGES[card.lane]


def _approver(lanes: Lanes, merged: Merged) -> str:
    if merged.rule:
        return f"the standing rule {merged.rule}"
    requests = [] if merged.base else views.requests(lanes.journal, id=merged.request)
    return next((request.decided_by for request in requests if request.decided_by), "merged by hand")


def _reverter(lanes: Lanes, reverted: Reverted) -> str:
    requests = views.requests(lanes.journal, ticket=reverted.ticket or "")
    own = (request for request in requests if request.asks.base == reverted.merge and request.verdict == "approved")
    return next((request.decided_by for request in own if request.decided_by), "reverted by hand")


def _waiting_on_client(lanes: Lanes, board: Board) -> Iterator[tuple[str, str]]:
    """For a ticket with several reasons, the last one counts."""
    unfinished = [card for card in board.cards if card.id and card.lane not in FINISHED]
    decisions = decisions_in(lanes.vault)
    for card in unfinished:
        if CLIENT_LABEL in card.labels:
            yield card.id or "", "your reply"
        if card.decision and decisions.bars(card.decision) and (decision := decisions.find(card.decision)):
            yield card.id or "", f"a decision: {decision.title}"
    for request in views.requests(lanes.journal, state="open"):
        if request.ticket and request.asks.kind == "question":
            yield request.ticket, f"an answer: {request.asks.title}"
