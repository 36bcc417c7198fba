"""Notes were changed both here and on the vault's remote."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.moves import assign_id
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.merging import CONFLICTS


class NoteConflict(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        in_conflicts = [copy.copy_path.startswith(CONFLICTS) for copy in self.asks.copies]
        steps = []
        if any(in_conflicts):
            steps.append("takes the other version")
        if not all(in_conflicts):
            steps.append("gives the second a new id")
        return {
            "approved": Choice(" and ".join(steps), self._resolve),
            "rejected": Choice("leaves both files as they are", Decision.close),
        }

    @property
    def undo(self) -> str:
        return "the vault's git history"

    def _resolve(self, decision: Decision) -> None:
        vault = decision.vault
        done = []
        with vault.locked():
            for copy in self.asks.copies:
                if copy.copy_path.startswith(CONFLICTS):
                    if vault.replace_with(copy.path, copy.copy_path):
                        done.append(f"{copy.path} is now the other version.")
                elif any(copy.copy_path in paths for paths in vault.board().duplicates.values()):
                    done.append(
                        f"{copy.copy_path} is now {assign_id(decision.vault, decision.journal, copy.copy_path)}."
                    )
            decision.close(" ".join(done))
