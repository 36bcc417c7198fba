"""Text was added to a ticket in review. The operator says whether its finished change needs more work."""

from shiftline.journal import views
from shiftline.journal.events import LINE, EditAccepted, Verdict
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket, tickets_waiting_on
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


class AddedNote(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("keeps the change and brings back its merge request, at no cost", self._keep),
            "answered": Choice("sends it to the developer, with the new text and your words", Decision.release),
            "rejected": Choice("sends it to the developer, with the new text", Decision.release),
        }

    def _keep(self, decision: Decision) -> None:
        """It accepts only the text that was shown. After a further edit, the ticket goes to the developer."""
        ticket = self.asks.ticket or ""
        before = views.merge_requests(decision.journal, ticket=ticket)[-1].asks.digest
        closes = decision.closing(f"{ticket} keeps its change, and gets a new merge request.")
        with decision.vault.locked():
            for card in tickets_waiting_on(decision.vault, decision.journal, decision.request.id):
                decision.journal.append(EditAccepted(ticket=ticket, before=before or "", after=self.asks.digest or ""))
                move_ticket(
                    decision.vault,
                    decision.journal,
                    card,
                    transitions.RECHECKED,
                    LINE,
                    "its change is kept",
                    closes=closes,
                )
            decision.close()
