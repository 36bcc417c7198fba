"""A run, a ticket or a feature has reached its budget."""

from shiftline.journal.events import BudgetRaised, Verdict
from shiftline.models.prices import dollars
from shiftline.requests.decision import SHELVE
from shiftline.requests.request_type import Choice, RequestType


class TicketBudget(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"approved": self._allow_more(), "rejected": SHELVE}

    @property
    def undo(self) -> str:
        return "none once it is spent"

    def _allow_more(self) -> Choice:
        more = self.asks.allowance
        assert more
        amount = dollars(more.usd) if more.usd else f"{more.tokens:,} tokens"
        raised = BudgetRaised(ticket=self.asks.ticket, allowance=more)
        return Choice(f"allows {amount} more for this {more.scope}", lambda decision: decision.release(raised))
