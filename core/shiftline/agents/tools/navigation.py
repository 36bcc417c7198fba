"""The tools for a long run: a plan, and earlier results."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import AnyTool, Arguments
from shiftline.agents.tools.output import ToolOutput
from shiftline.context.transcript import Transcript


class PlanArguments(Arguments):
    """Set your plan for work of many steps. It replaces the last one, and is kept when old turns are dropped."""

    name = "plan"
    items: list[Annotated[str, StringConstraints(max_length=300)]] = Field(
        max_length=30, description="A short line a step. Begin those that are done with [x]."
    )

    @field_validator("items", mode="before")
    @classmethod
    def _as_lines(cls, items: Any) -> Any:
        """Accept objects as steps too, which models send if they know other plan tools."""
        lines = items if isinstance(items, list) else []
        return [" ".join(map(str, item.values())) if isinstance(item, dict) else item for item in lines] or items


def plan_tool(transcript: Transcript) -> AnyTool:
    def use(given: PlanArguments) -> str:
        transcript.append({"plan": [" ".join(item.split()) for item in given.items]})
        return "Noted."

    return PlanArguments.tool(use, repeatable=True)


class FetchArguments(Arguments):
    """Read an earlier result that was clipped or dropped, as it was then."""

    name = "fetch"
    result: int
    start: int = Field(0, ge=0, description="First character to show.")
    containing: str = Field("", max_length=200, description="Show only the lines with this text.")


def fetch_tool(output: ToolOutput) -> AnyTool:
    def use(given: FetchArguments) -> str:
        if (text := output.transcript.result(given.result)) is None:
            raise Rejected(f"There is no result {given.result}. Use the number that stands in its place.")
        if given.containing:
            lines = [line[:500] for line in text.split("\n") if given.containing in line]
            text = "\n".join(lines) or "No line holds that."
        end = given.start + output.chars
        more = f"\n[{len(text):,} characters in all. Read on with start={end}.]" if end < len(text) else ""
        return text[given.start : end] + more or f"[There are only {len(text):,} characters.]"

    return FetchArguments.tool(use, read_only=True)
