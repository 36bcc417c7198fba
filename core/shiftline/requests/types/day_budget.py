"""The line has reached today's budget."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice
from shiftline.requests.types.ticket_budget import TicketBudget
from shiftline.vault.lane import WORKED


class DayBudget(TicketBudget):
    type_name: str = "day_budget"

    stops_lanes = WORKED

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": self._allow_more(),
            "rejected": Choice("leaves the line waiting until tomorrow", Decision.close),
        }
