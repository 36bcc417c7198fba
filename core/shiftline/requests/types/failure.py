"""The work on one or more tickets failed, and can be tried again."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import SHELVE, Decision
from shiftline.requests.request_type import Choice, RequestType


class Failure(RequestType):
    retries = True

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("tries again", Decision.release),
            "answered": Choice("tries again with your advice", Decision.release),
            "rejected": SHELVE,
        }
