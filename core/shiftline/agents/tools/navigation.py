"""The tools for a long run or a large product: a plan, earlier results and the scout."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Tool
from shiftline.agents.tools.context import RunContext
from shiftline.agents.tools.operator import Brief


class Plan(Tool):
    """Set your plan for work of many steps. It replaces the last one, and is kept when old turns are dropped."""

    name = "plan"
    items: list[Annotated[str, StringConstraints(max_length=300)]] = Field(
        max_length=30, description="A short line a step. Begin those that are done with [x]."
    )

    @field_validator("items", mode="before")
    @classmethod
    def _as_lines(cls, items: Any) -> Any:
        """Models that know other plan tools send objects."""
        lines = items if isinstance(items, list) else []
        return [" ".join(map(str, item.values())) if isinstance(item, dict) else item for item in lines] or items

    def use(self, context: RunContext, call: str) -> str:
        context.transcript.append({"plan": [" ".join(item.split()) for item in self.items]})
        return "Noted."


class Fetch(Tool):
    """Read an earlier result that was clipped or dropped, as it was then."""

    name = "fetch"
    result: int
    start: int = Field(0, ge=0, description="First character to show.")
    containing: str = Field("", max_length=200, description="Show only the lines with this text.")

    def use(self, context: RunContext, call: str) -> str:
        if (text := context.transcript.result(self.result)) is None:
            raise Rejected(f"There is no result {self.result}. Use the number that stands in its place.")
        if self.containing:
            lines = [line[:500] for line in text.split("\n") if self.containing in line]
            text = "\n".join(lines) or "No line holds that."
        end = self.start + context.output_chars
        more = f"\n[{len(text):,} characters in all. Read on with start={end}.]" if end < len(text) else ""
        return text[self.start : end] + more or f"[There are only {len(text):,} characters.]"


class Scout(Tool):
    """Have a cheaper model search a large product and name the places that answer one question.

    It knows nothing of your ticket. For a name that you already know, `search` is quicker.
    """

    name = "scout"
    question: Brief

    def use(self, context: RunContext, call: str) -> str:
        return context.scout(context, self.question)
