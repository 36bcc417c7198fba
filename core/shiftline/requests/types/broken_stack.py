"""Tickets are stacked on one that was dropped or reverted."""

from collections.abc import Iterator
from functools import partial

from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Merged, RequestClosed, Reverted, Verdict
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import move_ticket, unblock_ticket
from shiftline.merging.stacks import Stacks
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.board import Board
from shiftline.vault.lane import Lane
from shiftline.vault.notes import Note
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


class BrokenStack(RequestType):
    type_name: str = "broken_stack"
    kind: str = "failure"
    # The ticket that was dropped or reverted.
    parent: str

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice(f"carries their changes over without {self.parent}, and checks them again", self._go_on),
            "rejected": Choice("moves them all to backlog, and keeps their work", Decision.shelve),
        }

    def _go_on(self, decision: Decision) -> None:
        base = decision.mirror.fetch_base()
        with decision.vault.locked():
            board = decision.vault.board()
            parent = board.find(self.parent)
            cards = decision.waiting_tickets()
            for card in cards:
                awaited = board.awaited(card)
                if parent in awaited:
                    was_in_review = views.place(decision.journal, card.id or "").source == Lane.REVIEW
                    if was_in_review and parent.lane == Lane.BACKLOG:
                        _carry_past_the_revert(decision, card, base)
                    # The ticket takes its parent's place in the stack.
                    after = [*card.after, *parent.after, *(other.id or "" for other in awaited)]
                    after = [name for name in dict.fromkeys(after) if name != parent.id]
                    message = f"Take {parent.id} out of what {card.id} comes after"
                    decision.vault.edit(card.path, partial(Note.with_field, key="after", value=after), message)
                release(decision.vault, decision.journal, card, f"it goes on without {parent.id}")
            if parent.continues:
                # Whatever comes after a ticket also waits for its later slices.
                decision.vault.edit(parent.path, lambda note: note.without_field("continues"), f"Detach {parent.id}")
            decision.close(f"{', '.join(card.id or '' for card in cards)} will go on without {parent.id}.")


def _carry_past_the_revert(decision: Decision, card: Card, base: str) -> None:
    """Move the change onto `base`. No stage would do so, since the reverted parent is still in the base's history."""
    from shiftline.merging.carrying import carry
    from shiftline.merging.changes import change_of

    journal = decision.journal
    built = journal.latest(Built, card.id)
    mirror = decision.mirror
    if built and built.base != base and built.commit == mirror.tip(card.id or ""):
        ticket = decision.vault.ticket(card)
        journal.append(*carry(journal, decision.trees, ticket, change_of(journal, mirror, built), base))


def ask_about_broken_stacks(vault: Vault, journal: Journal, board: Board, limit: int) -> bool:
    """Block the tickets stacked on a dropped or reverted one, with the vault locked. Returns whether there were any."""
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
        if broken := request.as_type(BrokenStack):
            parent = board.get(broken.parent)
            if parent and not parent.problem and not is_gone(journal, parent):
                yield request


def release(vault: Vault, journal: Journal, card: Card, note: str) -> None:
    """Unblock a ticket of a broken stack. If it was in review, it keeps its change, which is checked again."""
    if views.place(journal, card.id or "").source == Lane.REVIEW:
        move_ticket(vault, journal, card, transitions.RECHECKED, LINE, note)
    else:
        unblock_ticket(vault, journal, card, note)


def _is_built_on(journal: Journal, card: Card, parent: Card, limit: int) -> bool:
    last = [request.merge for request in views.merge_requests(journal, ticket=card.id or "")[-1:]]
    was_stacked = any(merge and merge.evidence.stacked_on == parent.id for merge in last)
    return was_stacked or bool(limit and card.lane == Lane.BUILDING)


def _block(vault: Vault, journal: Journal, parent: Card, members: list[Card]) -> None:
    what = "dropped" if parent.lane == Lane.DROPPED else "reverted"
    names = ", ".join(card.id or "" for card in members)
    request = BrokenStack(
        parent=parent.id or "",
        cause=f"broken_stack:{parent.id}",
        title=f"{parent.id} was {what}, and {names} {'are' if members[1:] else 'is'} built on it.",
        detail="\n".join(f"{card.id} {card.title}" for card in (parent, *members)),
    )
    for card in members:
        waiting = next((other for other in views.unsettled(journal, ticket=card.id or "") if other.merge), None)
        if waiting and views.is_landing(journal, waiting):
            continue
        text = f"{parent.id}, which it is built on, was {what}."
        closes = RequestClosed(ticket=card.id, request=waiting.id, outcome="void", text=text) if waiting else None
        move_ticket(vault, journal, card, transitions.STACK_BROKEN, LINE, text, opens=request, closes=closes)
