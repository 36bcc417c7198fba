"""Release 0.1.0 stored a model's replies as litellm gave them, and ignored unknown arguments in their calls."""

import json
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.journal.migrations.stored import Data, StoredEvents
from shiftline.log import ignoring

# The calls that could be left waiting for the operator, who may have answered since.
_ARGUMENTS = {"ask": {"question"}, "request": {"kind", "reason", "command"}, "surface": {"quote", "source", "wait"}}


def migrate(stored: StoredEvents) -> None:
    for path in stored.folder.glob("runs/*.jsonl"):
        with ignoring(ValueError, doing=f"convert the transcript {path.name}"):
            convert(path)


def convert(path: Path) -> None:
    content = path.read_bytes()
    *lines, unfinished = content.split(b"\n")
    is_last_reply = True
    for number in reversed(range(len(lines))):
        entry = json.loads(lines[number] or b"{}")
        if (message := entry.get("message", {})).get("role") != "assistant":
            continue
        # Release 0.2.0 marked its replies as `strict`.
        if not entry.get("strict"):
            _lift_reasoning(message)
            for call in message.get("tool_calls", []) if is_last_reply else ():
                _drop_unknown_arguments(call["function"])
            lines[number] = json.dumps(entry, ensure_ascii=False).encode(errors="replace")
        is_last_reply = False
    if (converted := b"\n".join([*lines, unfinished])) != content:
        replace_file(path, converted)


def _lift_reasoning(message: Data) -> None:
    """Move reasoning to the message's top level, where OpenRouter reads it. Claude's was never sent, so it stays."""
    nested = (message.get("provider_specific_fields") or {}).get("reasoning_details")
    if nested and not any(str(detail.get("format")).startswith("anthropic") for detail in nested):
        message.setdefault("reasoning_details", nested)


def _drop_unknown_arguments(function: Data) -> None:
    with ignoring(ValueError, doing="read the arguments of a stored call"):
        known, given = _ARGUMENTS.get(function["name"]), json.loads(function["arguments"])
        if known and isinstance(given, dict) and given.keys() - known:
            function["arguments"] = json.dumps({key: value for key, value in given.items() if key in known})
