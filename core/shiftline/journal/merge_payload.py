"""The data of a merge request. It is not with its type in `requests/types`, because most layers read it."""

from pydantic import ConfigDict

from shiftline.journal.events import RequestOpened
from shiftline.journal.results.evidence import Evidence


class MergePayload(RequestOpened):
    """`path`, `digest` and `ticket_body` describe the ticket as it was when the change was built."""

    model_config = ConfigDict(extra="ignore")

    type_name: str = "merge"
    kind: str = "merge"
    commit: str
    evidence: Evidence
    path: str
    digest: str
    ticket_body: str | None = None
