"""What a model was sent and what it answered: one append-only file a run, from which the run can be resumed."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from shiftline.models.client import Message
from shiftline.redact import redacted

Mark = Literal["error", "blocked", "broken", "failed", "refused", "silent", "nudge"]


class Transcript:
    """Each line is a JSON object with `tools` and `opening`, or `message`, or `began` (a tool call has started)."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = path.read_bytes() if path.exists() else b""
        # A crash or a full disk can leave half a line at the end. It is ignored, and overwritten by the next.
        self._size = stored.rfind(b"\n") + 1
        self.entries: list[dict[str, Any]] = [json.loads(line) for line in stored[: self._size].split(b"\n") if line]

    @property
    def tools(self) -> list[Message]:
        return list(self.entries[0]["tools"])

    @property
    def messages(self) -> list[Message]:
        return [*self.entries[0]["opening"], *(entry["message"] for entry in self.entries if "message" in entry)]

    @property
    def turns(self) -> int:
        return sum(message["role"] == "assistant" for message in self.messages)

    def begin(self, opening: list[Message], tools: list[Message]) -> None:
        self.append({"tools": tools, "opening": opening})

    def say(self, text: str, **facts: Any) -> None:
        """Mid-run notes are user messages: a system message would be hoisted and change the prefix."""
        self.append({"message": {"role": "user", "content": text}, **facts})

    def answer(self, call: Message, text: str, mark: Mark | None) -> None:
        self.append({"message": {"role": "tool", "tool_call_id": call["id"], "content": text}, "mark": mark})

    def unanswered(self) -> list[Message]:
        """The tool calls of the last reply that have no result yet."""
        for answered, message in enumerate(reversed(self.messages)):
            if message["role"] != "tool":
                return list(message.get("tool_calls", [])[answered:])
        return []

    def count(self, mark: Mark) -> int:
        return sum(entry.get("mark") == mark for entry in self.entries)

    def last(self, fact: str, default: Any = None) -> Any:
        """The newest value recorded under a key."""
        return next((entry[fact] for entry in reversed(self.entries) if entry.get(fact) is not None), default)

    def append(self, entry: dict[str, Any]) -> None:
        line = json.dumps(redacted(entry), ensure_ascii=False).encode(errors="replace") + b"\n"
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            file.truncate(self._size)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(line)
        self.entries.append(json.loads(line))
