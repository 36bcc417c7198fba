"""An agent asks something that the ticket and the code cannot settle."""

from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.roles import Role, role_named


class Question(RequestType):
    type_name: str = "question"
    kind: str = "question"

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "answered": Choice("lets the run go on", Decision.release),
            "rejected": Choice("lets it go on with your reason instead", Decision.release),
        }

    def card(self) -> RequestCard:
        return RequestCard(on_reply=[self.detail])

    def told_to(self, role: Role, request: Request) -> str:
        if not request.reply:
            return ""
        if role.tests and role_named(self.by).writes:
            return f"Replied to a question of the {self.by}'s, which you are not shown: {request.reply}"
        return f"Was asked: {self.detail}\nReplied: {request.reply}"
