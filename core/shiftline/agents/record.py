"""The journal and the transcript of one run."""

from dataclasses import dataclass

from shiftline.agents.stops import NeedsOperator
from shiftline.context.transcript import Transcript
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Posted, RequestOpened, RunActed
from shiftline.journal.store import Journal
from shiftline.roles import Role


@dataclass(frozen=True)
class RunRecord:
    """Where a run's work is recorded, and under which id, role and ticket."""

    id: str
    role: Role
    ticket: str | None
    journal: Journal
    transcript: Transcript

    @property
    def call(self) -> str:
        """The id of the tool call that is being answered. It is the same when the run is resumed."""
        return f"{self.id}:{len(self.transcript.messages)}"

    def report(self, doing: str) -> None:
        self.journal.jot(RunActed(ticket=self.ticket, run=self.id, doing=doing))

    def decision(self, request: RequestOpened) -> views.Request:
        """The operator's decision on this request. Until there is one, the run is suspended."""
        if decided := self.decided(request.cause):
            return decided
        raise NeedsOperator(request)

    def decided(self, cause: str) -> views.Request | None:
        """The request with this cause that the operator has decided, once that is carried out."""
        return next((one for one in views.requests(self.journal, cause=cause, state="closed") if one.verdict), None)

    def unread(self, sender: str | None = None) -> list[tuple[int, Posted]]:
        """The ticket's messages that this run has yet to read. The operator's are for every agent on the ticket."""
        if not self.ticket:
            return []
        entries = self.journal.entries([Posted], ticket=self.ticket, after=self.transcript.last("heard", 0))
        posts = [(entry.seq, entry.event) for entry in entries if isinstance(entry.event, Posted)]
        return [
            (seq, post)
            for seq, post in posts
            if (post.to == self.role.name or post.sender == OPERATOR) and sender in (None, post.sender)
        ]
