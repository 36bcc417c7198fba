"""An agent proposes a fact."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class ProposedFact(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("makes it an active fact, which briefs then carry", _confirm),
            "rejected": Choice("retracts it", _retract),
        }

    @property
    def undo(self) -> str:
        return "shiftline retract, or x in Memory"

    @property
    def in_batch(self) -> bool:
        return True


def _confirm(decision: Decision) -> None:
    from shiftline.requests.memory_decisions import confirm_fact

    confirm_fact(decision)


def _retract(decision: Decision) -> None:
    from shiftline.requests.memory_decisions import retract_fact

    retract_fact(decision)
