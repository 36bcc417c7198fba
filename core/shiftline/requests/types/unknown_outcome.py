"""An approved command was cut off, so nobody knows what it did."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import SHELVE, Choice, RequestType


class UnknownOutcome(RequestType):
    type_name: str = "unknown_outcome"
    kind: str = "failure"

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("lets the agent go on, knowing only this", Decision.release),
            "answered": Choice("lets it go on with what you found", Decision.release),
            "rejected": SHELVE,
        }
