"""The planner asks for a spec's packages, or the developer asks for set-up to run on changed manifests."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class Dependency(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("runs the command in the sandbox, with the network", _install, "actions"),
            "rejected": Choice("runs nothing; the agent gets your reason", Decision.release),
        }

    @property
    def undo(self) -> str:
        return "reject the ticket's merge"


def _install(decision: Decision) -> None:
    from shiftline.requests import actions

    actions.run_once(decision, actions.install_packages)
