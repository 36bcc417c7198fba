"""Work has lain untouched for a reason that the operator did not choose."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import DISMISS
from shiftline.requests.request_type import Choice, RequestType


class Stalled(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": DISMISS, "rejected": DISMISS}
