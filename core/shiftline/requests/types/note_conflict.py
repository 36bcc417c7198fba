"""Notes were changed both here and on the vault's remote."""

from shiftline.journal import views
from shiftline.journal.events import Verdict
from shiftline.journal.record import Record
from shiftline.journal.store import Journal
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import assign_id
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.vault.merging import CONFLICTS


class Copy(Record):
    """The other version of a note that was changed in two places."""

    path: str
    copy_path: str


class NoteConflict(RequestType):
    type_name: str = "note_conflict"
    kind: str = "contradiction"
    copies: list[Copy]

    def choices(self) -> dict[Verdict, Choice]:
        in_conflicts = [copy.copy_path.startswith(CONFLICTS) for copy in self.copies]
        steps = []
        if any(in_conflicts):
            steps.append("takes the other version")
        if not all(in_conflicts):
            steps.append("gives the second a new id")
        return {
            "approved": Choice(" and ".join(steps), self._resolve),
            "rejected": Choice("leaves both files as they are", Decision.close),
        }

    def card(self) -> RequestCard:
        return RequestCard(undo="the vault's git history")

    def _resolve(self, decision: Decision) -> None:
        vault = decision.vault
        done = []
        with vault.locked():
            for copy in self.copies:
                if copy.copy_path.startswith(CONFLICTS):
                    if vault.replace_with(copy.path, copy.copy_path):
                        done.append(f"{copy.path} is now the other version.")
                elif any(copy.copy_path in paths for paths in vault.board().duplicates.values()):
                    done.append(f"{copy.copy_path} is now {assign_id(vault, decision.journal, copy.copy_path)}.")
            decision.close(" ".join(done))


def notes_in_conflict(journal: Journal) -> dict[str, str]:
    """The notes that have two versions, each with the request about it."""
    conflicts = (request.as_type(NoteConflict) for request in views.unsettled(journal, type_name="note_conflict"))
    return {copy.path: conflict.request for conflict in conflicts if conflict for copy in conflict.copies}
