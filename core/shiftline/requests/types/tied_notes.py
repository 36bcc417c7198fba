"""Notes of equal rank disagree, so the operator names the one that holds."""

from shiftline.journal.events import Verdict
from shiftline.journal.store import Journal
from shiftline.journal.terms import Dispute
from shiftline.journal.views import Request
from shiftline.requests.decision import DISMISS, Decision
from shiftline.requests.request_type import Choice, RequestType


class TiedNotes(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        dismisses = DISMISS.words if self._dispute.prose else f"{DISMISS.words}; agents see neither note"
        return {
            "answered": Choice("keeps the side whose letter you give, and overrules the rest", self._keep_side),
            "rejected": Choice(dismisses, DISMISS.effect),
        }

    @property
    def undo(self) -> str:
        return "the vault's git history"

    def accept_reply(self, journal: Journal, request: Request, verdict: Verdict, text: str) -> str:
        from shiftline.requests.memory_decisions import side_named

        if verdict == "answered":
            side_named(self._dispute, text)
        return text

    @property
    def _dispute(self) -> Dispute:
        assert self.asks.dispute
        return self.asks.dispute

    def _keep_side(self, decision: Decision) -> None:
        from shiftline.requests.memory_decisions import overrule, side_named

        overrule(decision, self._dispute, side_named(self._dispute, decision.request.reply))
