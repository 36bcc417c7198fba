"""The scout: an agent that searches in a context of its own, and returns an answer with verified citations."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, model_validator

from shiftline.agents.loop import Opening, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, Name, Remark
from shiftline.context.assembly import OPENING_SHARE
from shiftline.context.blocks import Block
from shiftline.context.product import ProductView
from shiftline.errors import Later
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.journal.opening import announce
from shiftline.models.failures import ModelError, Refused
from shiftline.roles import Role
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.hooks import ToolUse
from shiftline.vault.agents import read_agent
from shiftline.vault.store import Unreadable

SCOUT = Role("scout", tools=("read", "search", "glob", "fetch"), turns=20)
_LINES_SHOWN = 3


class CitedLine(BaseModel):
    path: Name
    line: int = Field(1, ge=1)
    quote: str = Field("", max_length=500, description="Some of that line, exactly.")

    @model_validator(mode="before")
    @classmethod
    def _as_search_prints_it(cls, given: Any) -> Any:
        found = re.fullmatch(r"(.+?)(?::(\d+)(?:[-:].*)?)?", given) if isinstance(given, str) else None
        return {"path": found[1], "line": found[2] or 1} if found else given

    def verified(self, run: AgentRun) -> str:
        run.vet(ToolUse("Read", {"file_path": run.tree.real_path(self.path), "offset": self.line}), f"{run.id}:place")
        lines = run.tree.files.lines(self.path)[self.line - 1 :][:_LINES_SHOWN]
        if not lines:
            raise Rejected(f"{self.path} has no line {self.line}.")
        if " ".join(self.quote.split()) not in " ".join(" ".join(lines).split()):
            raise Rejected(f"{self.path}:{self.line} does not hold your quote.")
        return "\n".join([f"{self.path}:{self.line}", *(f"  {line[:200]}" for line in lines)])


class SubmitAnswer(Arguments):
    """Give your answer, with the places that show it. This ends your work."""

    name = "submit_answer"
    answer: Remark
    places: list[CitedLine] = Field(max_length=12)

    def report(self, run: AgentRun) -> str:
        try:
            places = "\n".join(place.verified(run) for place in self.places)
        except FileRefused as error:
            raise Rejected(str(error)) from None
        shown = f"Code has read these places:\n{places}" if places else "It names no place, so nothing is verified."
        return str(Block("scout", f"The scout says, unchecked: {self.answer}\n\n{shown}"))


class ScoutArguments(Arguments):
    """Have a cheaper model search a large product and name the places that answer one question.

    It knows nothing of your ticket. For a name that you already know, `search` is quicker.
    """

    name = "scout"
    question: Remark


def scout_tool(asker: AgentRun, tools_for: Callable[[AgentRun], list[AnyTool]]) -> AnyTool:
    return ScoutArguments.tool(lambda given: _send_scout(asker, tools_for, given.question), read_only=True)


def _send_scout(asker: AgentRun, tools_for: Callable[[AgentRun], list[AnyTool]], question: str) -> str:
    """Run the scout on its own models, and if they fail on the asker's. Its calls count against the asker's budget."""
    try:
        agent = read_agent(asker.vault, SCOUT)
    except Unreadable as error:
        raise Rejected(f"There is no scout ({error}). Use `search`.") from None
    main = asker.models
    own = [[model] for model in agent.ladder(asker.config).values() if model != main[0]]
    for attempt, models in enumerate([*own, main], 1):
        suffix = f"{asker.suffix}.scout-{len(asker.transcript.messages)}-{attempt}"
        run = replace(asker, agent=agent, models=models, suffix=suffix, errand=SCOUT.name)
        hand_off = SubmitAnswer.tool(partial(SubmitAnswer.report, run=run))
        try:
            return run_agent(run, partial(_opening, run, question), tools_for(run), hand_off)
        except (GaveUp, ModelError, Later) as error:
            if models is main and not isinstance(error, GaveUp | Refused):
                raise
            if models is not main:
                text = f"the scout's model failed, so the next one searched: {error}"
                announce(run.journal, f"scout:{date.today()}:{type(error).__name__}", text)
    raise Rejected("The scout found no answer. Use `search` and `read`.")


def _opening(run: AgentRun, question: str) -> Opening:
    outline = ProductView(run.tree.trees.mirror, run.tree.commit, run.config, masked).outline()
    return Opening([outline, Block("question", question)], room=(run.window or math.inf) * OPENING_SHARE)
