"""Notes disagree, and one of them ranks higher than the others."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import DISMISS, Decision
from shiftline.requests.request_type import Choice, RequestType


class RankedNotes(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        dispute = self.asks.dispute
        assert dispute and dispute.holds is not None
        holds = dispute.holds

        def overrule_the_rest(decision: Decision) -> None:
            from shiftline.requests.memory_decisions import overrule

            overrule(decision, dispute, holds)

        keeps = f"lets {dispute.sides[holds].path} stand, and marks what disagrees as overruled"
        dismisses = DISMISS.words if dispute.prose else f"{DISMISS.words}; the higher note still wins"
        return {"approved": Choice(keeps, overrule_the_rest), "rejected": Choice(dismisses, DISMISS.effect)}

    @property
    def undo(self) -> str:
        return "the vault's git history"
