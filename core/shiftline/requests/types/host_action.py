"""An agent asks for a command to be run outside the sandbox."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class HostAction(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("runs the command once, on this machine, with your rights", _run, "actions"),
            "rejected": Choice("runs nothing; the agent gets your reason", Decision.release),
        }

    @property
    def undo(self) -> str:
        return "none: the line cannot undo it"


def _run(decision: Decision) -> None:
    from shiftline.requests import actions

    actions.run_once(decision, actions.run_on_host)
