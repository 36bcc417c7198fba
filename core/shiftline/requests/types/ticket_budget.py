"""A run, a ticket or a feature has reached its budget."""

from shiftline.amounts import dollars
from shiftline.journal.events import Allowance, BudgetRaised, Verdict
from shiftline.requests.request_type import SHELVE, Choice, RequestCard, RequestType


class TicketBudget(RequestType):
    type_name: str = "ticket_budget"
    kind: str = "spend"
    allowance: Allowance

    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": self._allow_more(), "rejected": SHELVE}

    def card(self) -> RequestCard:
        return RequestCard(undo="none once it is spent")

    def _allow_more(self) -> Choice:
        more = self.allowance
        amount = dollars(more.usd) if more.usd else f"{more.tokens:,} tokens"
        raised = BudgetRaised(ticket=self.ticket, allowance=more)
        return Choice(f"allows {amount} more for this {more.scope}", lambda decision: decision.release(raised))
