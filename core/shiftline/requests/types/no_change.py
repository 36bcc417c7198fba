"""An agent found that a ticket needs no change, and gives its answer instead."""

from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.roles import Role


class NoChange(RequestType):
    type_name: str = "no_change"
    kind: str = "no-change"
    path: str
    # The digest of the ticket that the agent read.
    digest: str | None = None

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("closes the ticket as done, and merges nothing", self._close_ticket),
            "rejected": Choice("sends it back with your reason", Decision.release),
        }

    def card(self) -> RequestCard:
        return RequestCard(on_reply=[self.detail], undo=f"shiftline move {self.ticket} idea")

    def told_to(self, role: Role, request: Request) -> str:
        return f"Rejected closing the ticket with no change: {request.reply}" if request.verdict == "rejected" else ""

    def _close_ticket(self, decision: Decision) -> None:
        """Close the ticket as done. If it was edited after the agent read it, it goes back to that agent instead."""
        with decision.vault.locked():
            for card in decision.waiting_tickets():
                if decision.vault.ticket(card).digest == self.digest:
                    closes = decision.closing(f"{card.id} is done, with no change.")
                    decision.move(
                        card, transitions.NEEDS_NO_CHANGE, f"it needs no change ({decision.request.id})", closes=closes
                    )
                else:
                    text = f"Not closed: {card.id} was edited after this answer, and is looked at again."
                    closes = decision.closing(text, "void")
                    decision.unblock(card, "it was edited after the answer", closes=closes)
            decision.close()
