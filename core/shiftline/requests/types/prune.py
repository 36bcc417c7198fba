"""The operator asks to delete tickets' branches."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class Prune(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("deletes these branches and their workspaces", self._delete),
            "rejected": Choice("keeps them", Decision.close),
        }

    @property
    def undo(self) -> str:
        return (
            "the base holds it"
            if all(branch.merged for branch in self.asks.branches)
            else "none, for what is not merged"
        )

    def _delete(self, decision: Decision) -> None:
        from shiftline.merging.pruning import delete

        decision.close(delete(decision.vault, decision.trees, self.asks.branches))
