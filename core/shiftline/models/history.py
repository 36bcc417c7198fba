"""A run's messages in the form that the model which is asked next will accept. The stored history is not changed."""

import hashlib
import re
from collections.abc import Sequence

from shiftline.models.caching import Message
from shiftline.models.wires.anthropic import CALL, LAYOUT, THINKING

_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_CLAUDES_FIELDS = ("thinking_blocks", "reasoning_content", "reasoning_details", "provider_specific_fields", LAYOUT)


def for_model(name: str, messages: Sequence[Message], authors: Sequence[str | None]) -> list[Message]:
    """The messages to send to the model `name`. `authors` names the model that wrote each reply, if known. Reasoning is
    signed or encrypted for one model, and Claude accepts no gap in it. So only the replies since another model last
    spoke keep their provider's fields."""
    others = [number for number, author in enumerate(authors) if author not in (None, name)]
    start = others[-1] + 1 if others else 0
    prepared: list[Message] = []
    ids: dict[str, list[str]] = {}
    used: set[str] = set()
    for number, message in enumerate(messages):
        if message["role"] == "assistant" and number < start:
            prepared.append(_portable(message, ids, used))
        elif message["role"] == "assistant":
            prepared.append(_without_nested_reasoning(message))
        elif message["role"] == "tool" and ids.get(message["tool_call_id"]):
            prepared.append(message | {"tool_call_id": ids[message["tool_call_id"]].pop(0)})
        else:
            prepared.append(message)
    return prepared


def without_claudes_thinking(message: Message) -> Message:
    """`message` without Claude's thinking, whose signature fails once anything before it is edited."""
    if message.get("thinking_blocks") or _is_claudes(message.get("reasoning_details", [])):
        return {key: value for key, value in message.items() if key not in _CLAUDES_FIELDS}
    return message


def in_block_order(messages: Sequence[Message]) -> list[Message]:
    """Split replies into several messages where that is needed to give Claude its blocks in their original order.
    litellm puts a message's thinking first, but it joins consecutive assistant messages as they come."""
    return [piece for message in messages for piece in _split(message)]


def _portable(message: Message, ids: dict[str, list[str]], used: set[str]) -> Message:
    """A reply with only its text and calls. Ids are replaced if they repeat or, like Gemini's, hold a signature."""
    calls = []
    for call in message.get("tool_calls", []):
        new_id = call["id"]
        if new_id in used or not _PORTABLE_ID.fullmatch(new_id):
            new_id = hashlib.sha256(f"{len(used)} {new_id}".encode()).hexdigest()[:9]
        used.add(new_id)
        ids.setdefault(call["id"], []).append(new_id)
        function = {key: call["function"].get(key) for key in ("name", "arguments")}
        calls.append({"id": new_id, "type": "function", "function": function})
    plain = {key: message[key] for key in ("role", "content") if message.get(key)}
    return plain | {"tool_calls": calls} if calls else plain


def _without_nested_reasoning(message: Message) -> Message:
    """Drop litellm's nested copy of `reasoning_details`, since OpenRouter reads it on the message itself."""
    fields = dict(message.get("provider_specific_fields") or {})
    return message | {"provider_specific_fields": fields} if fields.pop("reasoning_details", None) else message


def _is_claudes(details: list[Message]) -> bool:
    return any(str(detail.get("format")).startswith("anthropic") for detail in details)


def _split(message: Message) -> list[Message]:
    layout = message.get(LAYOUT) or _layout_from_indexes(message)
    message = {key: value for key, value in message.items() if key != LAYOUT}
    thoughts, calls = list(message.get("thinking_blocks") or []), list(message.get("tool_calls", []))
    texts = [block for block in layout if isinstance(block, int)]
    is_sorted = layout == [THINKING] * len(thoughts) + texts[:1] + [CALL] * len(calls)
    if not thoughts or is_sorted or (layout.count(THINKING), layout.count(CALL)) != (len(thoughts), len(calls)):
        return [message]
    pieces: list[Message] = []
    text = message.get("content") or ""
    for block in layout:
        if block == THINKING:
            pieces.append({"role": "assistant", "thinking_blocks": [thoughts.pop(0)]})
        elif block == CALL:
            pieces.append({"role": "assistant", "tool_calls": [calls.pop(0)]})
        else:
            texts.pop()
            end = int(block) if texts else len(text)
            if text[:end].strip():
                pieces.append({"role": "assistant", "content": text[:end]})
            text = text[end:]
    return pieces


def _layout_from_indexes(message: Message) -> list[str | int]:
    """Guess the blocks' order if a reply gives none: each call has its index, and text follows the first thought."""
    positions = [call.get("index") for call in message.get("tool_calls", [])]
    thoughts = len(message.get("thinking_blocks") or [])
    if not thoughts or not positions or None in positions:
        return []
    layout: list[str | int] = [THINKING] * thoughts
    if message.get("content"):
        layout.insert(1, len(message["content"]))
    for position in positions:
        layout.insert(position, CALL)
    return layout
