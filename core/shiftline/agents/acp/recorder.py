"""The line's side of a session with an outside agent: what it reports is recorded, and what it asks is vetted."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from shiftline.agents.run import AgentRun
from shiftline.context.transcript import Mark
from shiftline.journal.events import CallRefused, CallReserved, CallSettled
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.hooks import Blocked, ToolUse

Json = dict[str, Any]
_PATH_KEYS = ("file_path", "filePath", "filepath", "path")
_HARMLESS = ("think", "fetch", "switch_mode")
_MOST_SAID_CHARS = 30_000


class Recorder:
    """Records a session from the protocol's messages. `call` is the journal's one model call for all of its cost."""

    def __init__(self, run: AgentRun, call: str) -> None:
        self.run, self.last_words = run, ""
        self.refusals: list[str] = []
        self._call, self.said = call, ""
        self._usd: float | None = None
        self._open: dict[str, Json] = {}
        self._closed: set[str] = set()
        self._tokens = dict.fromkeys(("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"), 0)
        run.journal.append(
            CallReserved(ticket=run.ticket, call=call, run=run.id, model=run.agent.command, usd=None, tokens=0)
        )

    def update(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self.said = (self.said + update["content"].get("text", ""))[-_MOST_SAID_CHARS:]
            case "tool_call" | "tool_call_update" if update["toolCallId"] not in self._closed:
                call = self._merge_update(update)
                if update.get("status") in ("completed", "failed"):
                    self._close(call, _output(call), "failed" if update["status"] == "failed" else None)
            case "plan":
                steps = update.get("entries", [])
                self.run.transcript.append(
                    {"plan": [("[x] " if step["status"] == "completed" else "") + step["content"] for step in steps]}
                )
            case "usage_update" if (cost := update.get("cost")) and cost["currency"] == "USD" and cost["amount"] > 0:
                # Agents report zero for a model whose price they do not know.
                self._usd = max(self._usd or 0, float(cost["amount"]))
                self._settle()

    def permits(self, asked: Json) -> bool:
        call = self._merge_update(asked)
        try:
            for use in self._as_hooks_see_it(call):
                self.run.vet(use, f"{self.run.id}:{call['toolCallId']}")
        except (Blocked, FileRefused) as error:
            self._close(call, str(error), "blocked")
            self.refusals.append(str(error))
            return False
        return True

    def ended(self, usage: Json) -> None:
        """End a turn: close the open tool calls, record the agent's last words, and add the tokens in `usage`."""
        for call in list(self._open.values()):
            self._close(call, "It reported no result.", None)
        if self.said.strip():
            self.last_words, self.said = self.said.strip(), ""
            self.run.transcript.append({"message": {"role": "assistant", "content": self.last_words}})
        read, written = usage.get("cachedReadTokens", 0), usage.get("cachedWriteTokens", 0)
        counts = (usage.get("inputTokens", 0) + read + written, read, written, usage.get("outputTokens", 0))
        self._tokens = {
            name: before + max(count, 0) for (name, before), count in zip(self._tokens.items(), counts, strict=True)
        }
        self._settle()

    def turned_away(self, reason: str) -> None:
        """Record that the provider refused the agent. If it had done nothing yet, no turn or money is counted."""
        self.said = ""
        if self._open or self._closed or self._usd or self.last_words or any(self._tokens.values()):
            self.ended({})
        else:
            self.run.journal.append(CallRefused(ticket=self.run.ticket, call=self._call, reason=reason))

    def _settle(self) -> None:
        self.run.journal.append(CallSettled(ticket=self.run.ticket, call=self._call, usd=self._usd, **self._tokens))

    def _merge_update(self, update: Json) -> Json:
        """Merge `update` into its tool call and return the call, whose fields may arrive in several messages."""
        call = self._open.setdefault(update["toolCallId"], {})
        is_news = update.get("title") not in (None, call.get("title"))
        call |= {key: value for key, value in update.items() if value and (key, value) != ("kind", "other")}
        if is_news:
            self.run.record.report(call["title"][:200])
        return call

    def _close(self, call: Json, result: str, mark: Mark | None) -> None:
        name, given, transcript = call["toolCallId"], call.get("rawInput"), self.run.transcript
        arguments = json.dumps(given if isinstance(given, dict) and given else {"title": call.get("title", "")})
        made = {"id": name, "type": "function", "function": {"name": call.get("kind", "other"), "arguments": arguments}}
        transcript.append({"message": {"role": "assistant", "content": self.said, "tool_calls": [made]}})
        transcript.answer(made, self.run.output.clipped(result), mark)
        self.said = ""
        self._closed.add(name)
        self._open.pop(name, None)

    def _as_hooks_see_it(self, call: Json) -> Iterator[ToolUse]:
        given, kind = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}, call.get("kind")
        diffs = {item["path"]: item for item in call.get("content", []) if item.get("type") == "diff"}
        named = [*(given[key] for key in _PATH_KEYS if isinstance(given.get(key), str)), *diffs]
        named += [location["path"] for location in call.get("locations", [])]
        paths = [] if kind in ("execute", *_HARMLESS) else list(dict.fromkeys(named))
        if command := given.get("command"):
            yield ToolUse(
                "Bash", {"command": shlex.join(map(str, command)) if isinstance(command, list) else str(command)}
            )
        elif kind == "search":
            yield ToolUse(
                "Grep", {"pattern": given.get("pattern", ""), "path": self.run.tree.real_path([*paths, "."][0])}
            )
        elif not paths and kind not in _HARMLESS and self.run.config.boundary.hooks:
            raise Blocked("Not allowed: the request names no command or file, so the operator's hooks cannot judge it.")
        for path in paths if kind != "search" else ():
            text = diffs.get(path, {}).get("newText") or given.get("content") or given.get("new_string") or ""
            file = {"file_path": self.run.tree.real_path(path)}
            if kind == "read":
                yield ToolUse("Read", file)
            else:
                # The protocol does not tell a write from an edit, and a hook may watch for either.
                yield ToolUse("Write", file | {"content": text})
                yield ToolUse("Edit", file | {"old_string": diffs.get(path, {}).get("oldText", ""), "new_string": text})


def _output(call: Json) -> str:
    texts = [item.get("content", {}).get("text") or item.get("path", "") for item in call.get("content", [])]
    return "\n".join(filter(None, texts)) or json.dumps(call.get("rawOutput", ""), ensure_ascii=False)
