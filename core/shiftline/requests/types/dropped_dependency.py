"""A ticket comes after one that was dropped."""

from shiftline.journal.events import Verdict
from shiftline.requests.decision import SHELVE, Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.notes import Note
from shiftline.vault.tickets import ticket_id


class DroppedDependency(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": Choice("goes on without it", self._go_on), "rejected": SHELVE}

    def _go_on(self, decision: Decision) -> None:
        dropped = self.asks.cause.rpartition(":")[2]

        def without_it(note: Note) -> Note:
            return note.with_field("after", [name for name in note.items("after") if ticket_id(name) != dropped])

        decision.release(change=without_it)
