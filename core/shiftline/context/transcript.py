"""What a model was sent and what it answered: one append-only file per run, from which the run can be resumed."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from shiftline.context.compaction import calls_of
from shiftline.context.repeats import opening_without_repeats, result_without_repeats
from shiftline.context.window import TranscriptEntry, Window
from shiftline.disk import replace_file
from shiftline.log import ignoring
from shiftline.models.caching import Message
from shiftline.models.client import ModelReply
from shiftline.models.images import Attachment
from shiftline.secrets import Secrets

Mark = Literal["error", "blocked", "broken", "failed", "refused", "silent", "nudge"]


class Transcript:
    """Each line is a JSON object: `tools` and `opening`, a `message`, a `compaction`, or facts such as the `plan`.

    `messages` is the whole history, and `window` what is left of it for the next request. A result that repeats
    earlier text has a shorter form in `sent`.
    """

    def __init__(self, path: Path, secrets: Secrets) -> None:
        self._secrets = secrets
        self.path = path
        self.entries: list[TranscriptEntry] = []
        self.messages: list[Message] = []
        self.window = Window()
        stored = path.read_bytes() if path.exists() else b""
        # A crash or a full disk can leave half a line at the end. It is ignored, and overwritten by the next.
        self._size = stored.rfind(b"\n") + 1
        for line in filter(None, stored[: self._size].split(b"\n")):
            self._take(line)

    @property
    def turns(self) -> int:
        return sum(message["role"] == "assistant" for message in self.messages)

    def begin(self, opening: list[Message], tools: list[Message], **facts: Any) -> None:
        self.append({"tools": tools, "opening": opening_without_repeats(self._secrets.redacted(opening)), **facts})

    def say(self, text: str, **facts: Any) -> None:
        """Add a user message. Providers move a system message to the front, which would spoil the cached prefix."""
        self.append({"message": {"role": "user", "content": text}, **facts})

    def answer(
        self, call: Message, text: str, mark: Mark | None, lasts: bool = False, images: Sequence[Attachment] = ()
    ) -> None:
        message: Message = {"role": "tool", "tool_call_id": call["id"], "content": text}
        if images:
            message["images"] = list(images)
        entry: TranscriptEntry = {"message": message, "mark": mark, "lasts": lasts}
        # A refusal, a lasting result and what the model has fetched on purpose are always sent whole.
        tool = str(call["function"].get("name"))
        may_shorten = mark in (None, "failed") and not lasts and tool != "fetch"
        if may_shorten and (sent := result_without_repeats(self.window, tool, self._secrets.redact(text))):
            entry["sent"] = sent
        self.append(entry)

    def unanswered(self) -> list[Message]:
        """The tool calls of the last reply that have no result yet."""
        for answered, message in enumerate(reversed(self.messages)):
            if message["role"] != "tool":
                return list(message.get("tool_calls", [])[answered:])
        return []

    def marks_of_last_reply(self) -> list[Mark | None]:
        """The marks of the results that the last reply has had so far."""
        said = (entry for entry in reversed(self.entries) if "message" in entry)
        return [entry.get("mark") for entry in takewhile(lambda entry: entry["message"]["role"] == "tool", said)]

    def answered(self) -> dict[int, tuple[Message, Mark | None]]:
        """Each tool call that has a result, and that result's mark, by the result's number."""
        said = [entry for entry in self.entries if "message" in entry]
        marks = {number: entry.get("mark") for number, entry in enumerate(said, len(self.messages) - len(said))}
        return {number: (call, marks[number]) for number, call in calls_of(enumerate(self.messages)).items()}

    def clipped(self, text: str, limit: int) -> str:
        """The head and tail of the next result. All of it is kept beside the transcript, for `fetch`."""
        if len(text) <= limit:
            return text
        text, number, head = self._secrets.redact(text), len(self.messages), limit // 3
        replace_file(self._whole(number), text.encode(errors="replace"))
        gap = f"[… {len(text) - limit:,} characters left out: fetch(result={number}, start={head}) reads on …]"
        return f"{text[:head]}\n{gap}\n{text[head - limit :]}"

    def result(self, number: int) -> str | None:
        """A tool's result before any clipping."""
        if not (0 <= number < len(self.messages) and self.messages[number]["role"] == "tool"):
            return None
        whole = self._whole(number)
        return whole.read_bytes().decode() if whole.exists() else str(self.messages[number]["content"])

    def count(self, mark: Mark) -> int:
        return sum(entry.get("mark") == mark for entry in self.entries)

    def last(self, fact: str, default: Any = None) -> Any:
        """The newest value recorded under a key."""
        return next((entry[fact] for entry in reversed(self.entries) if entry.get(fact) is not None), default)

    def append(self, entry: TranscriptEntry) -> None:
        line = json.dumps(self._secrets.redacted(entry), ensure_ascii=False).encode(errors="replace") + b"\n"
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            file.truncate(self._size)
            file.write(line)
            file.flush()
            # Only paid replies and the start of a call with effects are synced. Other lost entries can be made again.
            if entry.get("call") or "began" in entry:
                os.fsync(file.fileno())
        self._size += len(line)
        self._take(line)

    def _take(self, line: bytes) -> None:
        self.entries.append(entry := json.loads(line))
        self.messages += entry.get("opening") or ([entry["message"]] if "message" in entry else [])
        self.window = self.window.after(entry)

    def _whole(self, number: int) -> Path:
        return self.path.with_suffix(f".{number}.txt")


def opening_of(path: Path) -> list[TranscriptEntry]:
    """A transcript's first entry alone, if it has one."""
    with ignoring(FileNotFoundError, ValueError, doing="read the opening of a transcript"), path.open("rb") as file:
        return [json.loads(file.readline())]
    return []


def account_of(reply: ModelReply) -> TranscriptEntry:
    """What an entry records of the call that it came from."""
    return {"model": reply.model, "at": time.time(), "usd": reply.usd, **(asdict(reply.usage) if reply.usage else {})}
