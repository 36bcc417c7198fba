"""Tickets are stacked on one that was dropped or reverted."""

from functools import partial

from shiftline.journal import causes, views
from shiftline.journal.events import Built, Verdict
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import tickets_waiting_on
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.notes import Note
from shiftline.vault.tickets import Card


class BrokenStack(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice(
                f"carries their changes over without {self._parent}, and checks them again", self._go_on
            ),
            "rejected": Choice("moves them all to backlog, and keeps their work", Decision.shelve),
        }

    @property
    def _parent(self) -> str:
        return self.asks.cause.removeprefix(causes.BROKEN_STACK)

    def _go_on(self, decision: Decision) -> None:
        from shiftline.merging.broken_stacks import release

        base = decision.mirror.fetch_base()
        with decision.vault.locked():
            board = decision.vault.board()
            parent = board.find(self._parent)
            cards = tickets_waiting_on(decision.vault, decision.journal, decision.request.id)
            for card in cards:
                awaited = board.awaited(card)
                if parent in awaited:
                    was_in_review = views.place(decision.journal, card.id or "").source == Lane.REVIEW
                    if was_in_review and parent.lane == Lane.BACKLOG:
                        _carry_past_the_revert(decision, card, base)
                    # It takes its parent's place in the stack.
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
    """The parent's commits are still in the base's history, so nothing else would show that the change is stale."""
    from shiftline.merging.carrying import carry
    from shiftline.merging.changes import change_of

    journal = decision.journal
    built = journal.latest(Built, card.id)
    mirror = decision.mirror
    if built and built.base != base and built.commit == mirror.tip(card.id or ""):
        ticket = decision.vault.ticket(card)
        journal.append(*carry(journal, decision.trees, ticket, change_of(journal, mirror, built), base))
