"""The operator, or a check of production, asks to take a merge out of the base."""

from shiftline.agents.roles import Role
from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class RevertRequest(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("lands the revert below, and moves the ticket to backlog", _revert, "landings"),
            "rejected": Choice("keeps the merge", Decision.close),
        }

    @property
    def undo(self) -> str:
        return "git revert the revert"

    def still_stands(self, decision: Decision) -> bool:
        from shiftline.merging.history import lost_merge

        lost = lost_merge(decision.journal, self.asks.ticket or "")
        if decision.request.verdict == "approved" and lost and lost.merge == self.asks.base:
            text = f"Not reverted: {decision.checkouts.config.product.base} no longer holds this merge."
            decision.close(text, outcome="void")
            return False
        return True

    def told_to(self, role: Role, request: Request) -> str:
        landed = request.verdict == "approved" and request.outcome == "done"
        return f"Reverted an earlier change after it was merged. {request.reply}" if landed else ""


def _revert(decision: Decision) -> None:
    from shiftline.merging.landing import Approval, check_and_land
    from shiftline.merging.reverts import Revert

    approval = Approval(decision.lanes, decision.checkouts, decision.request, decision.confirm, decision.cancelled)
    check_and_land(Revert(approval))
