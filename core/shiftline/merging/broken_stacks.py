"""One request for all the tickets that are stacked on one that was dropped or reverted."""

from collections.abc import Iterator

from shiftline.journal import causes, views
from shiftline.journal.events import LINE, Merged, RequestClosed, RequestOpened, Reverted
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import move_ticket, unblock_ticket
from shiftline.merging.stacks import Stacks
from shiftline.vault.board import Board
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


def ask_about_broken_stacks(vault: Vault, journal: Journal, board: Board, limit: int) -> bool:
    """Call with the vault locked. Returns whether any ticket was moved."""
    followers = [card for card in board.cards if card.after and card.lane in transitions.STACK_BROKEN.sources]
    followers = [card for card in followers if not (card.problem or board.parts(card))]
    broken = {
        parent.id: parent
        for card in followers
        for parent in board.awaited(card)
        if is_gone(journal, parent) and _is_built_on(journal, card, parent, limit)
    }
    for parent in list(broken.values())[:1]:
        members = [card for card in followers if parent in Stacks(board, {}, limit).beneath(card)]
        _block(vault, journal, parent, members)
    return bool(broken)


def is_gone(journal: Journal, card: Card) -> bool:
    """Whether a ticket was dropped, or was reverted and has not been started again."""
    if card.lane != Lane.BACKLOG:
        return card.lane == Lane.DROPPED
    latest = journal.entries([Merged, Reverted], ticket=card.id, last=1)
    return bool(latest) and isinstance(latest[0].event, Reverted)


def restarted_parents(journal: Journal, board: Board) -> Iterator[views.Request]:
    """The open requests whose dropped or reverted ticket has been started again."""
    for request in views.requests(journal, state="open"):
        if request.asks.cause.startswith(causes.BROKEN_STACK):
            parent = board.get(request.asks.cause.removeprefix(causes.BROKEN_STACK))
            if parent and not parent.problem and not is_gone(journal, parent):
                yield request


def release(vault: Vault, journal: Journal, card: Card, note: str) -> None:
    """A ticket that was in review keeps its change, which is checked again on whatever is beneath it then."""
    if views.place(journal, card.id or "").source == Lane.REVIEW:
        move_ticket(vault, journal, card, transitions.RECHECKED, LINE, note)
    else:
        unblock_ticket(vault, journal, card, note)


def _is_built_on(journal: Journal, card: Card, parent: Card, limit: int) -> bool:
    evidence = [request.asks.evidence for request in views.merge_requests(journal, ticket=card.id or "")]
    was_stacked = bool(evidence and evidence[-1] and evidence[-1].stacked_on == parent.id)
    return was_stacked or bool(limit and card.lane == Lane.BUILDING)


def _block(vault: Vault, journal: Journal, parent: Card, members: list[Card]) -> None:
    what = "dropped" if parent.lane == Lane.DROPPED else "reverted"
    names = ", ".join(card.id or "" for card in members)
    request = RequestOpened(
        kind="failure",
        cause=f"{causes.BROKEN_STACK}{parent.id}",
        title=f"{parent.id} was {what}, and {names} {'are' if members[1:] else 'is'} built on it.",
        detail="\n".join(f"{card.id} {card.title}" for card in (parent, *members)),
    )
    for card in members:
        waiting = next((merge for merge in views.unsettled(journal, ticket=card.id or "") if merge.asks.evidence), None)
        if waiting and views.is_landing(journal, waiting):
            continue
        text = f"{parent.id}, which it is built on, was {what}."
        closes = RequestClosed(ticket=card.id, request=waiting.id, outcome="void", text=text) if waiting else None
        move_ticket(vault, journal, card, transitions.STACK_BROKEN, LINE, text, opens=request, closes=closes)
