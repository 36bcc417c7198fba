"""A decision that tickets rest on is no longer accepted."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import DISMISS
from shiftline.requests.request_type import Choice, RequestType


class DecisionChanged(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": DISMISS, "rejected": DISMISS}
