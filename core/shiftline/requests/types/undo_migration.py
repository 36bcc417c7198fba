"""A merge that is to be reverted added a migration, so a ticket has to undo it with a new migration."""

from shiftline.journal.events import OPERATOR, Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import add_ticket
from shiftline.merging.history import void_if_merge_lost
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.vault.lane import FINISHED, Lane


class UndoMigration(RequestType):
    type_name: str = "undo_migration"
    kind: str = "other"
    # The merge commit.
    base: str

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("adds a ticket that undoes the change and reverses its migration", self._add_ticket),
            "rejected": Choice("keeps the merge", Decision.close),
        }

    def card(self) -> RequestCard:
        return RequestCard(undo="drop the new ticket")

    def still_stands(self, decision: Decision) -> bool:
        return not void_if_merge_lost(decision, self.base)

    def _add_ticket(self, decision: Decision) -> None:
        request = decision.request
        title = f"Undo {request.ticket} with a reversing migration"
        with decision.vault.locked():
            board = decision.vault.board()
            merged = board.get(request.ticket)
            paragraphs = [
                f"Undo {request.ticket} ({merged.title if merged else 'deleted'}), merged as {self.base}.",
                # The rest of the detail is left out unless the operator wrote it, since it may quote a page.
                self.detail if self.by == OPERATOR else self.detail.partition("\n\n")[0],
                "Leave the existing migrations as they are, and take the rest of the change out.",
                request.reply,
            ]
            body = "\n\n".join(filter(None, paragraphs))
            card = next((card for card in board.cards if card.title == title and card.lane not in FINISHED), None)
            card = card or add_ticket(
                decision.vault, decision.journal, title, body, {"lane": Lane.IDEA.value}, OPERATOR
            )
            decision.close(f"Added {card.id}: {title}.")
