"""An approved command was cut off, so nobody knows what it did."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import SHELVE, Decision
from shiftline.requests.request_type import Choice, RequestType


class UnknownOutcome(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("lets the agent go on, knowing only this", Decision.release),
            "answered": Choice("lets it go on with what you found", Decision.release),
            "rejected": SHELVE,
        }
