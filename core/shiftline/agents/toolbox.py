"""Turns a model's tool call into a result, whatever the call holds."""

import errno
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import Failed, LookAgain, Rejected
from shiftline.agents.tools.base import AnyTool, Tool, ToolResult
from shiftline.disk import ensure_room
from shiftline.errors import describe
from shiftline.journal.events import OPERATOR
from shiftline.models.caching import Message
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.hooks import Blocked, BrokenHook

V = TypeVar("V")

_CUT_SHORT = "The line was interrupted during this call, so it may or may not have taken effect. Look before you go on."
_READ_FIRST = "Not accepted yet: the operator has sent a message, which follows. Act on it, then hand off again."
_FAILED_FIRST = "Not accepted yet: an earlier call of this reply did not succeed. Read its result, then hand off again."


@dataclass(frozen=True)
class HandedOff(Generic[V]):
    value: V


@dataclass(frozen=True)
class Toolbox(Generic[V]):
    run: AgentRun
    tools: Mapping[str, AnyTool]
    hand_off: Tool[V]

    def use(self, call: Message) -> ToolResult | HandedOff[V]:
        name, arguments = call["function"].get("name"), call["function"]["arguments"]
        try:
            return self._hand_off(arguments) if name == self.hand_off.name else self._use_tool(name, arguments)
        except Blocked as error:
            # On a full disk a hook seems broken, and it is not to blame.
            ensure_room(self.run.state)
            return ToolResult(str(error), "broken" if isinstance(error, BrokenHook) else "blocked")

    def _use_tool(self, name: str, arguments: str) -> ToolResult:
        if name not in self.tools:
            names = ", ".join([*self.tools, self.hand_off.name])
            return ToolResult(f"There is no tool `{name}`. You have: {names}.", "error")
        try:
            return self._call(self.tools[name], arguments)
        except ValidationError as error:
            return ToolResult(f"Bad arguments: {describe(error)}", "error")
        except Failed as error:
            return ToolResult(str(error), "failed")
        except (FileRefused, Rejected) as error:
            return ToolResult(str(error), "error")
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, None):
                raise
            return ToolResult(f"{name} failed: {error.strerror}.", "error")

    def _call(self, tool: AnyTool, arguments: str) -> ToolResult:
        given, record, transcript = tool.parse(arguments), self.run.record, self.run.transcript
        position = len(transcript.messages)
        if transcript.last("began") == position:
            return ToolResult(_CUT_SHORT)
        record.report(tool.label(given))
        for use in tool.hook_inputs(given):
            self.run.vet(use, record.call)
        if not (tool.read_only or tool.repeatable):
            transcript.append({"began": position})
        result = tool.function(given)
        return ToolResult(result) if isinstance(result, str) else result

    def _follows_a_failure(self) -> bool:
        """Whether an earlier call of this reply went wrong. The tester's commands are meant to fail on the base."""
        role, marks = self.run.agent.role, self.run.transcript.marks_of_last_reply()
        return role.edits_its_tree and any(mark and not (role.tests and mark == "failed") for mark in marks)

    def _hand_off(self, arguments: str) -> ToolResult | HandedOff[V]:
        if self.run.record.unread(OPERATOR):
            return ToolResult(_READ_FIRST)
        self.run.record.report(self.hand_off.name)
        try:
            given = self.hand_off.parse(arguments)
            if self._follows_a_failure():
                return ToolResult(_FAILED_FIRST)
            return HandedOff(self.hand_off.function(given))
        except ValidationError as error:
            return ToolResult(f"Not accepted: {describe(error)}", "refused")
        except Rejected as error:
            return ToolResult(f"Not accepted: {error}", "refused")
        except LookAgain as reason:
            return ToolResult(f"Not accepted yet. {reason}")
