"""Turns a model's tool call into a result, whatever the call holds."""

import errno
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from shiftline.agents.roles import role_named
from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools.base import Arguments, Shown, Tool
from shiftline.agents.tools.context import RunContext
from shiftline.agents.tools.files import Edit, Read, Write
from shiftline.agents.tools.look import Look
from shiftline.agents.tools.memory import LoadSkill, ProposeFact, ProposeSkill, Recall, Remember
from shiftline.agents.tools.navigation import Fetch, Plan, Scout
from shiftline.agents.tools.operator import Ask, Post, Request, Surface
from shiftline.agents.tools.search import Glob, Search
from shiftline.agents.tools.shell import Run
from shiftline.context.transcript import Mark
from shiftline.disk import ensure_room
from shiftline.errors import describe, suggest
from shiftline.journal.events import RunActed
from shiftline.models.client import Message
from shiftline.models.images import Attachment
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.hooks import Blocked, BrokenHook
from shiftline.vault.agents import Agent
from shiftline.vault.store import Unreadable

H = TypeVar("H", bound=Arguments)
V = TypeVar("V")

TOOLS: dict[str, type[Tool]] = {
    tool.name: tool
    for tool in (
        Read,
        Search,
        Glob,
        Write,
        Edit,
        Run,
        Look,
        Fetch,
        Plan,
        Scout,
        Ask,
        Post,
        Surface,
        Request,
        LoadSkill,
        Recall,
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
    images: tuple[Attachment, ...] = ()


def tools_of(agent: Agent) -> dict[str, type[Tool]]:
    """`fetch`, and the tools that an agent's note names. A note cannot let the planner or the reviewer write."""
    for name in agent.tools:
        if name not in TOOLS:
            raise Unreadable(
                f"agents/{agent.name}.md names the tool `{name}`, which does not exist. {suggest(name, TOOLS)}"
            )
        if TOOLS[name].writes and not role_named(agent.name).edits_its_tree:
            raise Unreadable(
                f"agents/{agent.name}.md names `{name}`, but only the developer and the tester may change files."
            )
        if TOOLS[name] is Recall and not role_named(agent.name).gets_brief:
            raise Unreadable(f"agents/{agent.name}.md names `{name}`, but only the planner may read the vault's notes.")
    # `brief: false` keeps the vault's notes from the planner, whichever way it would get them.
    named = set(agent.tools) if agent.gets_brief else set(agent.tools) - {Recall.name}
    return {name: tool for name, tool in TOOLS.items() if name in named or tool is Fetch}


@dataclass(frozen=True)
class Toolbox(Generic[H, V]):
    """`accept` turns a hand-off into the run's value, or raises `Rejected`."""

    context: RunContext
    tools: Mapping[str, type[Tool]]
    handoff: type[H]
    accept: Callable[[H], V]

    def declarations(self) -> list[Message]:
        return [*(tool.declaration() for tool in self.tools.values()), self.handoff.declaration()]

    def use(self, call: Message) -> Answer | HandedOff[V]:
        try:
            return self._dispatch(call["function"].get("name"), call["function"]["arguments"])
        except Blocked as error:
            ensure_room(self.context.trees.state)
            return Answer(str(error), "broken" if isinstance(error, BrokenHook) else "blocked")

    def _dispatch(self, name: str, arguments: str) -> Answer | HandedOff[V]:
        if name == self.handoff.name:
            return self._hand_off(arguments)
        if name not in self.tools:
            return Answer(
                f"There is no tool `{name}`. You have: {', '.join([*self.tools, self.handoff.name])}.", "error"
            )
        try:
            return self._use(self.tools[name].parse(arguments, ignore_unknown=self._is_from_first_release))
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
        self.context.journal.jot(RunActed(ticket=self.context.ticket, run=self.context.run, doing=doing))

    @property
    def _is_from_first_release(self) -> bool:
        """Release 0.1.0 ignored unknown arguments, and the operator may have answered a call that it left waiting."""
        entries = reversed(self.context.transcript.entries)
        reply = next((entry for entry in entries if entry.get("message", {}).get("role") == "assistant"), None)
        return reply is not None and not reply.get("strict")

    def _use(self, tool: Tool) -> Answer:
        transcript = self.context.transcript
        position = len(transcript.messages)
        if transcript.last("began") == position:
            return Answer(_CUT_SHORT)
        call = f"{self.context.run}:{position}"
        self.report(str(tool))
        for use in tool.hook_inputs(self.context):
            self.context.vet(use, call)
        if not tool.repeatable:
            transcript.append({"began": position})
        result = tool.use(self.context, call)
        if isinstance(result, Shown):
            return Answer(result.text, images=result.images)
        return Answer(result, lasts=tool.lasts)

    def _hand_off(self, arguments: str) -> Answer | HandedOff[V]:
        self.report(self.handoff.name)
        try:
            return HandedOff(self.accept(self.handoff.parse(arguments, ignore_unknown=self._is_from_first_release)))
        except ValidationError as error:
            return Answer(f"Not accepted: {describe(error)}", "refused")
        except Rejected as error:
            return Answer(f"Not accepted: {error}", "refused")
