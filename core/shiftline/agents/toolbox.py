"""Turns a model's tool call into a result, whatever the call holds."""

import errno
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from shiftline.agents.bearings import Fetch, Plan, Scout
from shiftline.agents.learning import LoadSkill, ProposeFact, ProposeSkill, Remember
from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools import Arguments, Bench, Edit, Read, Run, Search, Tool, Write
from shiftline.agents.voices import Ask, Post, Request, Surface
from shiftline.boundary.files import FileRefused
from shiftline.boundary.hooks import Blocked, BrokenHook
from shiftline.context.transcript import Mark
from shiftline.disk import ensure_room
from shiftline.errors import describe, suggest
from shiftline.journal.events import RunActed
from shiftline.models.client import Message
from shiftline.vault.agents import Agent
from shiftline.vault.store import Unreadable

H = TypeVar("H", bound=Arguments)
V = TypeVar("V")

TOOLS: dict[str, type[Tool]] = {
    tool.name: tool
    for tool in (
        Read,
        Search,
        Write,
        Edit,
        Run,
        Fetch,
        Plan,
        Scout,
        Ask,
        Post,
        Surface,
        Request,
        LoadSkill,
        ProposeFact,
        ProposeSkill,
        Remember,
    )
}
_CUT_SHORT = "The line was interrupted during this call, so it may or may not have taken effect. Look before you go on."


@dataclass(frozen=True)
class HandedOff(Generic[V]):
    value: V


@dataclass(frozen=True)
class Answer:
    text: str
    mark: Mark | None = None
    lasts: bool = False


def tools_of(agent: Agent) -> dict[str, type[Tool]]:
    """`fetch`, and the tools that an agent's note names. A note cannot let the planner or the reviewer write."""
    for name in agent.tools:
        if name not in TOOLS:
            raise Unreadable(
                f"agents/{agent.name}.md names the tool `{name}`, which does not exist. {suggest(name, TOOLS)}"
            )
        if TOOLS[name].writes and agent.name != "developer":
            raise Unreadable(f"agents/{agent.name}.md names `{name}`, but only the developer may change files.")
    return {name: tool for name, tool in TOOLS.items() if name in agent.tools or tool is Fetch}


@dataclass(frozen=True)
class Toolbox(Generic[H, V]):
    """`accept` turns a hand-off into the run's value, or raises `Rejected`."""

    bench: Bench
    tools: Mapping[str, type[Tool]]
    handoff: type[H]
    accept: Callable[[H], V]

    def declarations(self) -> list[Message]:
        return [*(tool.declaration() for tool in self.tools.values()), self.handoff.declaration()]

    def use(self, call: Message) -> Answer | HandedOff[V]:
        try:
            return self._dispatch(call["function"].get("name"), call["function"]["arguments"])
        except Blocked as error:
            ensure_room(self.bench.trees.state)
            return Answer(str(error), "broken" if isinstance(error, BrokenHook) else "blocked")

    def _dispatch(self, name: str, arguments: str) -> Answer | HandedOff[V]:
        if name == self.handoff.name:
            return self._hand_off(arguments)
        if name not in self.tools:
            return Answer(
                f"There is no tool `{name}`. You have: {', '.join([*self.tools, self.handoff.name])}.", "error"
            )
        try:
            return self._use(self.tools[name].model_validate_json(arguments))
        except ValidationError as error:
            return Answer(f"Bad arguments: {describe(error)}", "error")
        except Failed as error:
            return Answer(str(error), "failed")
        except (FileRefused, Rejected) as error:
            return Answer(str(error), "error")
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, None):
                raise
            return Answer(f"{name} failed: {error.strerror}.", "error")

    def report(self, doing: str) -> None:
        self.bench.journal.jot(RunActed(ticket=self.bench.ticket, run=self.bench.run, doing=doing))

    def _use(self, tool: Tool) -> Answer:
        transcript = self.bench.transcript
        position = len(transcript.messages)
        if transcript.last("began") == position:
            return Answer(_CUT_SHORT)
        call = f"{self.bench.run}:{position}"
        self.report(str(tool))
        if use := tool.as_hooks_see_it(self.bench):
            self.bench.vet(use, call)
        if not tool.repeatable:
            transcript.append({"began": position})
        return Answer(tool.use(self.bench, call), lasts=tool.lasts)

    def _hand_off(self, arguments: str) -> Answer | HandedOff[V]:
        self.report(self.handoff.name)
        try:
            return HandedOff(self.accept(self.handoff.model_validate_json(arguments)))
        except ValidationError as error:
            return Answer(f"Not accepted: {describe(error)}", "refused")
        except Rejected as error:
            return Answer(f"Not accepted: {error}", "refused")
