"""The operator, or a check of production, asks to take a merge out of the base."""

from shiftline.agents.roles import Role
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Verdict
from shiftline.journal.views import Request
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import add_ticket
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class RevertRequest(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        """A request without a commit is about a merge that added a migration."""
        approved = Choice("lands the revert below, and moves the ticket to backlog", _revert, "landings")
        if not self.asks.commit:
            approved = Choice("adds a ticket that undoes the change and reverses its migration", _add_ticket)
        return {"approved": approved, "rejected": Choice("keeps the merge", _keep)}

    @property
    def undo(self) -> str:
        return "git revert the revert" if self.asks.commit else "drop the new ticket"

    def still_stands(self, decision: Decision) -> bool:
        from shiftline.merging.history import lost_merge

        lost = lost_merge(decision.journal, self.asks.ticket or "")
        if decision.request.verdict == "approved" and lost and lost.merge == self.asks.base:
            text = f"Not reverted: {decision.config.product.base} no longer holds this merge."
            decision.close(text, outcome="void")
            return False
        return True

    def told_to(self, role: Role, request: Request) -> str:
        landed = request.verdict == "approved" and request.outcome == "done" and self.asks.commit
        return f"Reverted an earlier change after it was merged. {request.reply}" if landed else ""


def _revert(decision: Decision) -> None:
    from shiftline.merging.landing import Approval, check_and_land
    from shiftline.merging.reverts import Revert

    approval = Approval(
        decision.vault, decision.journal, decision.trees, decision.request, decision.confirm, decision.cancelled
    )
    check_and_land(Revert(approval))


def _keep(decision: Decision) -> None:
    from shiftline.forge.forges import forge_for
    from shiftline.merging.pull_requests import close

    settings, seen = decision.config.forge, views.pull_of(decision.journal, decision.request)
    if settings and seen and not seen.closed:
        close(decision.journal, forge_for(settings, decision.trees.secrets), seen)
    decision.close()


def _add_ticket(decision: Decision) -> None:
    request = decision.request
    title = f"Undo {request.ticket} with a reversing migration"
    with decision.vault.locked():
        board = decision.vault.board()
        merged = board.get(request.ticket)
        paragraphs = [
            f"Undo {request.ticket} ({merged.title if merged else 'deleted'}), merged as {request.asks.base}.",
            # What follows the cause is the operator's reason, or else what a page in production showed.
            request.asks.detail if request.asks.by == OPERATOR else request.asks.detail.partition("\n\n")[0],
            "Leave the existing migrations as they are, and take the rest of the change out.",
            request.reply,
        ]
        unfinished = (
            card for card in board.cards if card.title == title and card.lane not in (Lane.DONE, Lane.DROPPED)
        )
        card = next(unfinished, None) or add_ticket(
            decision.vault,
            decision.journal,
            title,
            "\n\n".join(filter(None, paragraphs)),
            {"lane": Lane.IDEA.value},
            OPERATOR,
        )
        decision.close(f"Added {card.id}: {title}.")
