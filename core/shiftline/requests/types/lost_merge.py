"""The base was reset or rewritten, and no longer holds the merges of some tickets."""

from shiftline.journal.events import Built, Merged, Verdict
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class LostMerge(RequestType):
    type_name: str = "lost_merge"
    kind: str = "failure"

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("checks each change again, and brings it back as a new merge request", _offer_again),
            "rejected": Choice("leaves the changes out, and moves the tickets to backlog", Decision.shelve),
        }


def _offer_again(decision: Decision) -> None:
    """Put each lost change on the current base and check it again. A change that no longer fits is built again."""
    from shiftline.merging.changes import rebuild_on
    from shiftline.merging.history import merged_change

    mirror = decision.mirror
    base = mirror.fetch_base()
    moves = []
    with decision.vault.locked():
        for card in decision.waiting_tickets():
            ticket = decision.vault.ticket(card)
            merged = decision.journal.latest(Merged, ticket.id)
            built = decision.journal.latest(Built, ticket.id)
            tree, conflicts = merged_change(merged).applied_to(mirror, base) if merged else ("", [])
            if built and tree and not conflicts and mirror.changes(base, tree):
                decision.journal.append(rebuild_on(decision.trees, ticket, built, tree, base))
                decision.move(card, transitions.RECHECKED, f"{decision.request.id} approved")
                moves.append(f"{ticket.id} is checked again.")
            else:
                decision.unblock(card, "its change no longer fits the base")
                moves.append(f"{ticket.id} no longer fits the base, and is built again.")
        decision.close(" ".join(moves))
