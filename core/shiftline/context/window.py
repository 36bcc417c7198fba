"""What a model is sent next, as a pure function of its run's entries."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from shiftline.context.blocks import SHARED, split, tokens_in
from shiftline.models.caching import Marks, Message
from shiftline.models.history import without_claudes_thinking
from shiftline.models.images import image_tokens
from shiftline.models.request import Prompt

TranscriptEntry = dict[str, Any]
Kind = Literal["opening", "reply", "result", "stub", "note", "status", "summary"]

_FRAME_TOKENS = 4
# litellm appends Gemini's signature to a call's id, and that is not counted as text.
_ID_CHARS = 64
# The author of replies whose reasoning a provider has rejected. No model has this name, so none is sent it.
_NO_MODEL = ""
# The ratio of the provider's token count to our estimate is clamped to this range.
_SCALES = (0.5, 2.0)


@dataclass(frozen=True)
class Part:
    """A message as it is sent. `number` is its place in the run's whole history, and one that `lasts` is never cut.

    `author` is the model that wrote a reply. A result that points to the messages `points_to` has a `whole` text too.
    """

    number: int
    kind: Kind
    message: Message
    tokens: int
    lasts: bool = False
    author: str | None = None
    points_to: frozenset[int] = frozenset()
    whole: str = ""

    @classmethod
    def of(cls, number: int, kind: Kind, message: Message, lasts: bool = False, author: str | None = None) -> "Part":
        calls = "".join(f"{call['id'][:_ID_CHARS]}{call['function']}" for call in message.get("tool_calls", []))
        text = f"{message.get('content') or ''}{message.get('reasoning_content') or ''}{calls}"
        return cls(number, kind, message, tokens_in(text) + image_tokens(message) + _FRAME_TOKENS, lasts, author)

    def saying(self, text: str, kind: Kind) -> "Part":
        """This part with another text. A stub loses its images too."""
        kept = {key: value for key, value in self.message.items() if key != "images" or kind != "stub"}
        return Part.of(self.number, kind, kept | {"content": text})


@dataclass(frozen=True)
class Window:
    """The next request. `known` is how many parts the provider has counted, and their tokens. `scale` is its count over
    ours. `accepted` is the size of the last answered request, and `ceiling` the limit learned from an overflow."""

    tools: list[Message] = field(default_factory=list)
    tool_tokens: int = 0
    parts: tuple[Part, ...] = ()
    count: int = 0
    marks: Marks = field(default_factory=Marks)
    known: tuple[int, int] = (0, 0)
    scale: float = 1
    accepted: int = 0
    ceiling: int | None = None
    overflowed: bool = False
    cut_offs: int = 0

    @property
    def messages(self) -> list[Message]:
        return [part.message for part in self.parts]

    @property
    def tokens(self) -> int:
        return self.tool_tokens + sum(part.tokens for part in self.parts)

    @property
    def opening_tokens(self) -> int:
        return self.tool_tokens + sum(part.tokens for part in self.parts if part.kind == "opening")

    def prompt(self, run: str, ticket: str | None) -> Prompt:
        authors = tuple(part.author for part in self.parts)
        return Prompt(run, ticket, self.messages, self.tools, self.known, self.marks, authors, self.cut_offs)

    def after(self, entry: TranscriptEntry) -> "Window":
        if "opening" in entry:
            parts = tuple(Part.of(number, "opening", message) for number, message in enumerate(entry["opening"]))
            tools, marks = entry["tools"], replace(_marks_for(parts), tickets_wait=bool(entry.get("tickets_wait")))
            return Window(tools, tokens_in(json.dumps(tools)), parts, len(parts), marks)
        if "compaction" in entry:
            return self._compacted(entry["compaction"])
        if "reasoning_dropped" in entry:
            parts = tuple(replace(part, author=_NO_MODEL) if part.author else part for part in self.parts)
            return replace(self, parts=parts)
        if "message" not in entry:
            return self
        kinds: dict[str, Kind] = {"assistant": "reply", "tool": "result"}
        kind = kinds.get(entry["message"]["role"], "status" if "status" in entry else "note")
        call = entry.get("call") or {}
        part = Part.of(self.count, kind, entry["message"], bool(entry.get("lasts")), call.get("model"))
        if sent := entry.get("sent"):
            whole = entry["message"]["content"]
            part = replace(part.saying(sent["text"], kind), points_to=frozenset(sent["from"]), whole=whole)
        return replace(
            self._answered(call) if kind == "reply" else self,
            parts=(*self.parts, part),
            count=self.count + 1,
            cut_offs=self.cut_offs + 1 if entry.get("cut_short") else self.cut_offs,
        )

    def _answered(self, call: TranscriptEntry) -> "Window":
        marks, sent = replace(self.marks, previous=len(self.parts) - 1), self.tokens
        window = replace(self, marks=marks, accepted=sent, overflowed=False)
        if not (counted := call.get("input_tokens")):
            return window
        scale = min(max(counted / sent, _SCALES[0]), _SCALES[1])
        return replace(window, known=(len(self.parts) + 1, counted + call["output_tokens"]), scale=scale)

    def _compacted(self, change: TranscriptEntry) -> "Window":
        """Apply a compaction. Its entry holds every new text, so that a later release resumes with the same bytes."""
        stubs, dropped = change.get("stubs", {}), set(change.get("dropped", []))
        parts = [
            part.saying(stubs[str(part.number)], "stub") if str(part.number) in stubs else _without_thinking(part)
            for part in self.parts
            if part.number not in dropped and not (part.kind == "summary" and "summary" in change)
        ]
        if "goal" in change:
            parts[1] = parts[1].saying(change["goal"], "opening")
        # A result that points to something which is now gone is sent whole.
        gone = {*map(int, stubs), *dropped, *[1] * ("goal" in change)}
        parts = [part.saying(part.whole, part.kind) if part.points_to & gone else part for part in parts]
        if "summary" in change:
            parts.insert(2, Part.of(-1, "summary", {"role": "user", "content": change["summary"]}))
        same = next((n for n, (old, new) in enumerate(zip(self.parts, parts, strict=False)) if old != new), len(parts))
        anchors = [anchor for anchor in self.marks.anchors if anchor < same] or [1]
        anchors += [number for number, part in enumerate(parts) if part.kind == "stub" and number > anchors[-1]][-1:]
        return replace(
            self,
            parts=tuple(parts),
            marks=replace(_marks_for(tuple(parts)), anchors=tuple(anchors)),
            known=(0, 0),
            ceiling=change.get("ceiling", self.ceiling),
            overflowed="ceiling" in change,
        )


def _marks_for(parts: tuple[Part, ...]) -> Marks:
    text = parts[1].message["content"]
    tag, first = next(split(text, ""), ("", ""))
    return Marks(shared_chars=len(first) if tag in SHARED and len(first) < len(text) else 0)


def _without_thinking(part: Part) -> Part:
    message = without_claudes_thinking(part.message)
    return part if message is part.message else Part.of(part.number, part.kind, message, author=part.author)
