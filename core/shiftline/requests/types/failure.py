"""The work on one or more tickets failed, and can be tried again."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import REPAIR_SETUP, SHELVE, Choice, RequestCard, RequestType


class FailedWork(RequestType):
    type_name: str = "failure"
    kind: str = "failure"

    retries = True

    @property
    def is_about_setup(self) -> bool:
        return self.cause.startswith("setup:")

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("tries again", Decision.release),
            "answered": Choice("tries again with your advice", Decision.release),
            "rejected": SHELVE,
        }

    def card(self) -> RequestCard:
        return RequestCard(
            fix=REPAIR_SETUP if self.is_about_setup else None,
            key_labels={"approved": "try again", "answered": "advise", "rejected": "to backlog"},
        )
