"""The planner's hand-off for an idea that is too large for one change."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from shiftline.agents.tools.base import AnyTool, Arguments
from shiftline.vault.store import MAX_TITLE_CHARS

MAX_PARTS = 8
# A person reads about this much in two minutes.
MAX_BODY_CHARS = 2500

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TITLE_CHARS)]
Body = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_BODY_CHARS)]


class ProposedTicket(BaseModel):
    title: Title
    body: Body = Field(description=f"What it adds and what it leaves to the others, in {MAX_BODY_CHARS} characters.")
    after: list[int] = Field([], description="The positions, from 1, of earlier tickets in this call that it needs.")


class SplitHandedIn(Exception):
    """Ends the planner's run."""

    def __init__(self, tickets: list[ProposedTicket], run: str) -> None:
        self.tickets = tickets
        self.run = run


class SubmitSplit(Arguments):
    """Split an idea that is too large for one small change into 2 to 8 tickets. This ends your work."""

    name = "submit_split"
    tickets: list[ProposedTicket] = Field(min_length=2, max_length=MAX_PARTS)

    @model_validator(mode="after")
    def _only_after_earlier_ones(self) -> Self:
        for position, ticket in enumerate(self.tickets, 1):
            if wrong := [number for number in ticket.after if not 0 < number < position]:
                raise ValueError(
                    f"ticket {position} cannot come after {wrong[0]}: `after` names earlier positions, from 1"
                )
        return self


def split_tool(run: str) -> AnyTool:
    def use(given: SubmitSplit) -> str:
        raise SplitHandedIn(given.tickets, run)

    return SubmitSplit.tool(use, repeatable=True, subject=lambda given: "")
