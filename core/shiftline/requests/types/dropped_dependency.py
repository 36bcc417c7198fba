"""A ticket comes after one that was dropped."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import SHELVE, Choice, RequestType
from shiftline.vault.notes import Note
from shiftline.vault.tickets import ticket_id


class DroppedDependency(RequestType):
    type_name: str = "dropped_dependency"
    kind: str = "failure"
    # The ticket that was dropped.
    parent: str

    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": Choice("goes on without it", self._go_on), "rejected": SHELVE}

    def _go_on(self, decision: Decision) -> None:
        def without_it(note: Note) -> Note:
            return note.with_field("after", [name for name in note.items("after") if ticket_id(name) != self.parent])

        decision.release(change=without_it)
