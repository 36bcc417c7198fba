"""The journal was missing or damaged."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import DISMISS
from shiftline.requests.request_type import Choice, RequestType


class JournalRestored(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": DISMISS, "rejected": DISMISS}
