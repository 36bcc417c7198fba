"""No model call can work until the operator acts, so the line has paused."""

from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, PauseSet, Verdict
from shiftline.lifecycle.lane import WORKED
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class ModelUnusable(RequestType):
    stops_lanes = WORKED

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("resumes the line", _resume),
            "rejected": Choice("leaves the line paused", Decision.close),
        }


def _resume(decision: Decision) -> None:
    """A pause that the operator set is theirs to end."""
    with decision.journal.transaction():
        pause = views.pause(decision.journal)
        resumed = [PauseSet(paused=False, by=OPERATOR)] if pause and pause.by == LINE else []
        decision.close("", *resumed)
