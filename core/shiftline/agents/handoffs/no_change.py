"""The hand-off for a ticket that needs no change: a question, or something that the product already does."""

from shiftline.agents.tools.base import Prose, RunContext, Tool
from shiftline.journal import causes
from shiftline.journal.events import RequestOpened

# An outside agent has no such tool, and begins its closing words with this instead.
NO_CHANGE_WORDS = "No change is needed:"


class SubmitNoChange(Tool):
    """End with an answer, and its evidence, if the ticket is only a question or is already done."""

    name = "submit_no_change"
    answer: Prose

    @property
    def lasts(self) -> bool:
        return True

    def use(self, context: RunContext, call: str) -> str:
        """The run is put aside. It goes on, with the reason, only if the operator rejects the answer."""
        decided = context.decision(self.request(context, call))
        return f"The operator does not accept that. Go on with the ticket. Their reason: {decided.reply}"

    def request(self, context: RunContext, call: str) -> RequestOpened:
        card = context.vault.board().find(context.ticket)
        detail = f"The {context.agent} answers:\n\n{self.answer}"
        if context.mirror.tip(context.ticket):
            detail += "\n\nThe ticket has earlier work, which stays unmerged."
        return RequestOpened(
            ticket=context.ticket,
            kind="no-change",
            cause=f"{causes.NO_CHANGE}{call}",
            title=f"No change is needed: {card.title}",
            detail=detail,
            by=context.agent,
            path=card.path,
            digest=context.transcript.last("digest"),
        )
