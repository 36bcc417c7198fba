"""Something that the operator only has to know: work has stalled, a decision changed, or the journal was restored."""

from shiftline.journal.events import Verdict
from shiftline.requests.request_type import DISMISS, Choice, RequestType


class Notice(RequestType):
    type_name: str = "notice"

    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": DISMISS, "rejected": DISMISS}
