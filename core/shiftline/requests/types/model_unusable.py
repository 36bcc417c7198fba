"""No model call can work until the operator acts, so the line has paused."""

from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, PauseSet, Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.lane import WORKED

# The line has one such request, whichever model it is about.
UNUSABLE_CAUSE = "model"


class ModelUnusable(RequestType):
    type_name: str = "model_unusable"
    kind: str = "failure"
    cause: str = UNUSABLE_CAUSE

    stops_lanes = WORKED

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("resumes the line", _resume),
            "rejected": Choice("leaves the line paused", Decision.close),
        }


def _resume(decision: Decision) -> None:
    """End the pause if the line set it. A pause that the operator set stays."""
    with decision.journal.transaction():
        pause = views.pause(decision.journal)
        resumed = [PauseSet(paused=False, by=OPERATOR)] if pause and pause.by == LINE else []
        decision.close("", *resumed)
