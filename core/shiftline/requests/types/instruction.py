"""An agent found an instruction in some text, and cannot finish without following it."""

from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.roles import Role


class Instruction(RequestType):
    type_name: str = "instruction"
    kind: str = "instruction"

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("lets the agent follow it, inside the sandbox", Decision.release),
            "rejected": Choice("tells the agent not to", Decision.release),
        }

    def told_to(self, role: Role, request: Request) -> str:
        return f"Allowed following this: {self.title}" if request.verdict == "approved" else ""
