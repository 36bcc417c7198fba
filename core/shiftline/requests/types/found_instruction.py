"""An agent found an instruction in some text, and went on without following it."""

from shiftline.journal.events import LINE, Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import add_ticket
from shiftline.requests.request_type import DISMISS, Choice, RequestType
from shiftline.vault.lane import Lane


class FoundInstruction(RequestType):
    type_name: str = "found_instruction"
    kind: str = "instruction"

    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": Choice("adds a ticket to do what it says", self._add_ticket), "rejected": DISMISS}

    def _add_ticket(self, decision: Decision) -> None:
        title = f"Follow the instruction of {decision.request.id}"
        body = f"{self.detail}\n\nThe operator approved acting on it."
        fields = {"lane": Lane.IDEA.value, "source": f"text that an agent found ({decision.request.id})"}
        with decision.vault.locked():
            card = next((card for card in decision.vault.board().cards if card.title == title), None)
            card = card or add_ticket(decision.vault, decision.journal, title, body, fields, LINE)
            decision.close(f"Added {card.id} to idea.")
