"""The tools of the operator's MCP servers. One that the operator has not allowed for the role is a gated action."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import JsonValue, TypeAdapter

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools.base import AnyTool, Tool, ToolResult
from shiftline.agents.tools.operator import outcome_of, refuse_hidden_text, request_fields, with_earlier_verdicts
from shiftline.agents.tools.schemas import plain_schema
from shiftline.config.tools import TOOL_PREFIX
from shiftline.journal.events import LINE, Posted
from shiftline.journal.tool_results import ToolResultRead
from shiftline.requests.actions import Action
from shiftline.requests.types.tool_call import ToolCall, as_data
from shiftline.sandbox.hooks import ToolUse
from shiftline.secrets import MASK
from shiftline.tool_servers import Server, ServerFailed, ServerTool
from shiftline.vault.pictures import BadPicture, open_picture

# Every tool costs tokens on every turn, and providers limit their number.
MOST_GATED = 20
_NAME_CHARS, _DESCRIPTION_CHARS, _SCHEMA_CHARS, _SHOWN_CHARS = 64, 1000, 12_000, 4000
_GATED = "Each call waits for the operator's approval, so use it only if the ticket needs it."


def server_tools(run: AgentRun) -> list[AnyTool]:
    """The tools for a run on a ticket. A server that cannot list its tools is left out, and the operator is told."""
    if not (run.ticket and run.agent.role.hand_offs):
        return []
    tools: dict[str, AnyTool] = {}
    for name, settings in run.config.tools.items():
        if (allowed := settings.allowed.get(run.agent.role.name)) is None:
            continue
        server = Server(name, settings, run.vault.root, run.vault.secrets)
        try:
            listed = server.tools(run.cancelled)
        except ServerFailed as error:
            text = f"the {run.agent.name} goes on without some tools. {error} `shiftline doctor tools` says more"
            run.journal.append(Posted(ticket=run.ticket, sender=LINE, text=text))
            continue
        offered = [tool for tool in listed if tool.name in allowed]
        offered += [tool for tool in listed if tool.name not in allowed][:MOST_GATED]
        for tool in offered:
            made = _Offered(run, server, tool, tool.name in allowed).as_tool()
            tools.setdefault(made.name, made)
    return [*tools.values(), *(tool for tool in _declared_earlier(run) if tool.name not in tools)]


@dataclass(frozen=True)
class _Offered:
    run: AgentRun
    server: Server
    tool: ServerTool
    is_allowed: bool

    def as_tool(self) -> AnyTool:
        description = " ".join([self.tool.description[:_DESCRIPTION_CHARS], "" if self.is_allowed else _GATED]).strip()
        schema: dict[str, Any] = {"properties": {}} | plain_schema(self.tool.schema) | {"type": "object"}
        full_name = self.server.full_name(self.tool.name)
        # A provider refuses the whole request for one argument with a name such as `$filter`.
        real_names = {_declared_name(name): name for name in schema["properties"]}
        schema["properties"] = {declared: schema["properties"][name] for declared, name in real_names.items()}
        if "required" in schema:
            schema["required"] = list(map(_declared_name, schema["required"]))
        return Tool(
            _declared_name(full_name),
            description or self.tool.name,
            schema if len(json.dumps(schema)) <= _SCHEMA_CHARS else _top_level(schema),
            self._use,
            # A server's own claim that a tool only reads is never trusted, so an allowed call is not made again.
            repeatable=not self.is_allowed,
            parse=lambda text: {real_names.get(name, name): value for name, value in _parse(text).items()},
            hook_inputs=lambda given: [] if _decided(self.run) else [ToolUse(full_name, given)],
        )

    def _use(self, given: dict[str, Any]) -> ToolResult:
        # The operator may have allowed the tool since they approved this call, which must not be made twice.
        if result := _decided(self.run):
            return result
        if self.is_allowed:
            return self._call(given)
        decided = self.run.record.decision(self._request(given))
        return ToolResult(outcome_of(self.run.journal, decided), lasts=True)

    def _call(self, given: dict[str, Any]) -> ToolResult:
        run, label = self.run, f"{self.server.name}.{self.tool.name}"
        try:
            reply = self.server.call(self.tool.name, given, run.cancelled)
        except ServerFailed as error:
            doubt = " The call may or may not have taken effect." if error.was_sent else ""
            raise Failed(f"{error}{doubt}") from None
        run.journal.append(ToolResultRead(ticket=run.ticket, server=self.server.name))
        # It is marked first, so that what `fetch` reads of a long result cannot pass for the operator's words either.
        text = run.output.clipped(as_data(reply.text))
        if reply.failed:
            raise Failed(text)
        if not reply.pictures:
            return ToolResult(text)
        text += f"\nIt has {len(reply.pictures)} pictures, and only the first is shown." if reply.pictures[1:] else ""
        try:
            return run.output.with_picture(text, f"a picture from {label}", open_picture(reply.pictures[0]))
        except BadPicture as error:
            return ToolResult(f"{text}\nIts picture cannot be shown, because {error}.")

    def _request(self, given: dict[str, Any]) -> ToolCall:
        record, label = self.run.record, _escaped(f"{self.server.name}.{self.tool.name}")
        arguments = json.dumps(given, ensure_ascii=False, indent=1)
        shown = "\n".join(map(_escaped, f"{label} {arguments}".split("\n")))
        if MASK in shown:
            raise Rejected("The arguments hold a secret, which may not be sent.")
        if len(shown) > _SHOWN_CHARS:
            raise Rejected(f"The operator must read this call, so it can have at most {_SHOWN_CHARS:,} characters.")
        refuse_hidden_text(shown)
        detail = f"This tool is not in tools.{self.server.name}.allow for the {record.role.name}."
        detail = with_earlier_verdicts(record, shown, detail)
        return ToolCall(
            **request_fields(record, record.call, f"Call {label}?", detail),
            action=Action(command=shown, folder=""),
            run=record.id,
            server=self.server.name,
            server_digest=self.server.digest,
            tool=self.tool.name,
            arguments=given,
        )


def _decided(run: AgentRun) -> ToolResult | None:
    """What came of the call that is being answered, if it has waited for the operator."""
    request = run.record.decided(run.record.call)
    return ToolResult(outcome_of(run.journal, request), lasts=True) if request else None


def _declared_earlier(run: AgentRun) -> Iterator[AnyTool]:
    """The tools that a resumed run was told of. If one is gone, a call that was decided still gets its result."""

    def use(name: str, _: object) -> ToolResult:
        if result := _decided(run):
            return result
        raise Failed(f"`{name}` is not available any more. Go on without it.")

    for declaration in run.transcript.last("tools", []):
        if (name := declaration["function"]["name"]).startswith(TOOL_PREFIX):
            yield Tool(name, "", {}, partial(use, name), repeatable=True, parse=_parse)


def _parse(arguments: str) -> dict[str, JsonValue]:
    return TypeAdapter(dict[str, JsonValue]).validate_json(arguments or "{}")


def _declared_name(name: str) -> str:
    """Providers take fewer characters in the name of a tool or an argument than MCP does."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and 0 < len(name) <= _NAME_CHARS:
        return name
    return f"{safe[: _NAME_CHARS - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def _top_level(schema: dict[str, Any]) -> dict[str, Any]:
    """A long schema with only the name and type of each argument."""
    fields = {name: plain_schema({"type": field["type"]}) for name, field in schema["properties"].items()}
    return schema | {"properties": fields}


def _escaped(line: str) -> str:
    """The line with each character that cannot be seen written as a JSON escape."""
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in line)
