"""The checks fail on commits that the operator made on a ticket's branch."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import SHELVE, Decision
from shiftline.requests.request_type import Choice, RequestType


class OwnCommits(RequestType):
    retries = True

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("gives it to the developer to fix", Decision.release),
            "answered": Choice("gives it to the developer with your advice", Decision.release),
            "rejected": SHELVE,
        }
