"""The work on one or more tickets failed, and can be tried again."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import SHELVE, Choice, RequestCard, RequestType


class FailedWork(RequestType):
    type_name: str = "failure"
    kind: str = "failure"

    retries = True

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("tries again", Decision.release),
            "answered": Choice("tries again with your advice", Decision.release),
            "rejected": SHELVE,
        }

    def card(self) -> RequestCard:
        return RequestCard(key_labels={"approved": "try again", "answered": "advise", "rejected": "to backlog"})
