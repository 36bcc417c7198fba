"""Cache marks, in each provider's own form. They go on a copy of a request, and never into its history."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]

_CLAUDE = {"cache_control": {"type": "ephemeral"}}
_CLAUDE_HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
_OPENAI = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_SYSTEM, _GOAL = 0, 1
SHORTEST_LIFE_SECONDS = 300
# Providers round what they read down to a block, and cache nothing this short.
_LEAST_CACHED, _HIT = 1024, 0.8


@dataclass(frozen=True)
class Marks:
    """Where to put cache marks, as positions among a request's messages. No compaction changes anything up to an
    anchor. `previous` ends the last request, unless that was compacted. The first `shared_chars` of the goal's message
    are the same for every ticket. With `tickets_wait`, later runs will send the same tools and instructions."""

    anchors: tuple[int, ...] = (_GOAL,)
    previous: int | None = None
    shared_chars: int = 0
    tickets_wait: bool = False


def for_claude(messages: list[Message], marks: Marks, *, has_hour: bool = False) -> list[Message]:
    """Add Claude's four cache marks. It looks back only 20 blocks from each, so one stays at the last write."""
    anchors = marks.anchors[-2:] if marks.previous is None else (marks.anchors[-1], marks.previous)
    ends = {_SYSTEM, *anchors, len(messages) - 1}
    marked = [message | _CLAUDE if number in ends else message for number, message in enumerate(messages)]
    if has_hour and marks.tickets_wait:
        # Writing for an hour costs 2 in place of 1.25, so it pays as soon as it saves one more write.
        marked[_SYSTEM] |= _CLAUDE_HOUR
    if marks.shared_chars:
        shared, own = _parts(messages[_GOAL], marks.shared_chars)
        is_an_end = _GOAL in (marks.previous, len(messages) - 1)
        parts = [shared | _CLAUDE if _GOAL in anchors else shared, own | _CLAUDE if is_an_end else own]
        marked[_GOAL] = messages[_GOAL] | {"content": parts}
    return marked


def for_openai_breakpoints(messages: list[Message], marks: Marks) -> list[Message]:
    """Add three cache breakpoints; the provider adds one at the end. From GPT-5.6, only these are cached."""
    ends, marked = {_SYSTEM, *marks.anchors[-2:]}, []
    for number, message in enumerate(messages):
        if message["role"] != "assistant":
            first, *rest = _parts(message, marks.shared_chars * (number == _GOAL))
            message = message | {"content": [first | _OPENAI if number in ends else first, *rest]}
        marked.append(message)
    return marked


def is_a_miss(repeated: int, read: int) -> bool:
    """Whether too few of the tokens that a call `repeated` were `read` from the cache."""
    return repeated >= _LEAST_CACHED and read < repeated * _HIT


def routing_key(messages: list[Message], tools: list[Message]) -> str:
    """A key that all runs of one agent share, so that they reach the machine that has cached their prefix."""
    return "shiftline-" + hashlib.sha256(json.dumps([tools, messages[_SYSTEM]]).encode()).hexdigest()[:16]


def _parts(message: Message, cut: int) -> list[Message]:
    text = message["content"]
    return [{"type": "text", "text": part} for part in ([text[:cut], text[cut:]] if cut else [text])]
