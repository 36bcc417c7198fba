"""Text was added to a ticket in review. The operator says whether its finished change needs more work."""

from shiftline.journal import views
from shiftline.journal.events import LINE, EditAccepted, RequestClosed, SentBack, Verdict
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import move_ticket
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.vault.store import Vault
from shiftline.vault.tickets import TICKET_CHANGED, Ticket


class AddedNote(RequestType):
    type_name: str = "added_note"
    kind: str = "other"
    # The digest of the ticket with the added text.
    digest: str

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("keeps the change and brings back its merge request, at no cost", self._keep),
            "answered": Choice("sends it to the developer, with the new text and your words", Decision.release),
            "rejected": Choice("sends it to the developer, with the new text", Decision.release),
        }

    def card(self) -> RequestCard:
        return RequestCard(key_labels={"approved": "keep the change", "rejected": "rework"})

    def _keep(self, decision: Decision) -> None:
        """Accept the added text without rework. A ticket that was edited further still goes to the developer."""
        ticket = self.ticket or ""
        built = views.merge_requests(decision.journal, ticket=ticket)[-1].merge
        assert built
        closes = decision.closing(f"{ticket} keeps its change, and gets a new merge request.")
        with decision.vault.locked():
            for card in decision.waiting_tickets():
                decision.journal.append(EditAccepted(ticket=ticket, before=built.digest, after=self.digest))
                decision.move(card, transitions.RECHECKED, "its change is kept", closes=closes)
            decision.close()


def void_for_edit(vault: Vault, journal: Journal, ticket: Ticket, request: views.Request) -> None:
    """Void the merge request of an edited ticket and send the work back. If text was only added, ask first."""
    merge = request.merge
    if merge and merge.ticket_body is not None and (added := ticket.added_since(merge.ticket_body, merge.digest)):
        question = AddedNote(
            ticket=ticket.id,
            cause=f"added_note:{request.id}:{ticket.digest}",
            title="Text was added to the ticket after it was built. Keep the finished change as it is?",
            detail="\n".join(f"+ {line}" for line in added)[:4000],
            digest=ticket.digest,
        )
        text = f"Not merged: {TICKET_CHANGED}. A new request asks whether it needs more work."
        closes = RequestClosed(ticket=ticket.id, request=request.id, outcome="void", text=text)
        move_ticket(
            vault, journal, ticket.card, transitions.NOTE_ADDED, LINE, TICKET_CHANGED, opens=question, closes=closes
        )
        return
    text = f"Not merged: {TICKET_CHANGED}. It goes back to the developer."
    closes = RequestClosed(ticket=ticket.id, request=request.id, outcome="void", text=text)
    sent_back = SentBack(ticket=ticket.id, by=LINE, headline=TICKET_CHANGED, blameless=True)
    move_ticket(
        vault, journal, ticket.card, transitions.SENT_BACK, LINE, TICKET_CHANGED, closes=closes, sent_back=sent_back
    )
