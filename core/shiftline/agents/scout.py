"""A scout searches in a context of its own. What comes back is its answer, and places that code has found."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, model_validator

from shiftline.agents.loop import run_agent
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.toolbox import Toolbox, tools_of
from shiftline.agents.tools.base import Arguments, Name
from shiftline.agents.tools.context import RunContext
from shiftline.agents.tools.files import Read
from shiftline.agents.tools.operator import Brief
from shiftline.agents.turn import TurnTaker
from shiftline.context.assembly import OPENING_SHARE, opening
from shiftline.context.blocks import Block
from shiftline.context.transcript import Transcript
from shiftline.errors import Later
from shiftline.journal.opening import announce
from shiftline.models.client import ModelError, Refused, window_of
from shiftline.models.images import why_blind
from shiftline.sandbox.files import FileRefused
from shiftline.vault.agents import SCOUT, read_agent
from shiftline.vault.store import Unreadable

MOST_TURNS = 20
_TOOLS = ("read", "search", "glob", "fetch")
_LINES_SHOWN = 3


class Place(BaseModel):
    path: Name
    line: int = Field(1, ge=1)
    quote: str = Field("", max_length=500, description="Some of that line, exactly.")

    @model_validator(mode="before")
    @classmethod
    def _as_search_prints_it(cls, given: Any) -> Any:
        found = re.fullmatch(r"(.+?)(?::(\d+)(?:[-:].*)?)?", given) if isinstance(given, str) else None
        return {"path": found[1], "line": found[2] or 1} if found else given

    def verified(self, context: RunContext) -> str:
        context.vet(Read(path=self.path, start=self.line).as_hooks_see_it(context), f"{context.run}:place")
        lines = context.files.lines(self.path)[self.line - 1 :][:_LINES_SHOWN]
        if not lines:
            raise Rejected(f"{self.path} has no line {self.line}.")
        if " ".join(self.quote.split()) not in " ".join(" ".join(lines).split()):
            raise Rejected(f"{self.path}:{self.line} does not hold your quote.")
        return "\n".join([f"{self.path}:{self.line}", *(f"  {line[:200]}" for line in lines)])


class SubmitAnswer(Arguments):
    """Give your answer, with the places that show it. This ends your work."""

    name = "submit_answer"
    answer: Brief
    places: list[Place] = Field(max_length=12)

    def report(self, context: RunContext) -> str:
        try:
            places = "\n".join(place.verified(context) for place in self.places)
        except FileRefused as error:
            raise Rejected(str(error)) from None
        shown = f"Code has read these places:\n{places}" if places else "It names no place, so nothing is verified."
        return str(Block("scout", f"The scout says, unchecked: {self.answer}\n\n{shown}"))


def send_scout(turn_taker: TurnTaker, outline: Callable[[], Block], context: RunContext, question: str) -> str:
    """The scout's own model tries first, and then the asker's. Its calls count against the asker's budget."""
    try:
        agent = read_agent(context.vault, SCOUT)
    except Unreadable as error:
        raise Rejected(f"There is no scout ({error}). Use `search`.") from None
    tools = {name: tool for name, tool in tools_of(agent).items() if name in _TOOLS}
    small, main = context.config.model(agent.model), turn_taker.models
    for attempt, models in enumerate([[small], main] if small != main[0] else [main], 1):
        name = f".scout-{len(context.transcript.messages)}-{attempt}.jsonl"
        transcript, window = (
            Transcript(context.transcript.path.with_suffix(name), context.vault.secrets),
            window_of(models[0]),
        )
        own = replace(
            context, agent=SCOUT, writable=False, transcript=transcript, window=window, why_blind=why_blind(models[0])
        )
        toolbox = Toolbox(own, tools, SubmitAnswer, partial(SubmitAnswer.report, context=own))
        if not transcript.entries:
            room = (window or math.inf) * OPENING_SHARE
            goal = [outline(), Block("question", question)]
            transcript.begin(opening(agent.instructions, [], goal, room), toolbox.declarations())
        try:
            return run_agent(toolbox, replace(turn_taker, models=models), MOST_TURNS)
        except (GaveUp, ModelError, Later) as error:
            if models is main and not isinstance(error, GaveUp | Refused):
                raise
            if models is not main:
                text = f"the scout's model failed, so the main one searched: {error}"
                announce(context.journal, f"scout:{date.today()}:{type(error).__name__}", text)
    raise Rejected("The scout found no answer. Use `search` and `read`.")
