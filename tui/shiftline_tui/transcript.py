"""A run's history as lines to read: who said what, each call, and what came of it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rich.text import Text

from shiftline_tui.text import OUTSIDE_CAVEAT, count, safe

_FOLDED_LINES = 6
NOTHING_KEPT = "No turn is on record. Those of a finished ticket are removed after retention.transcript_days."
_MARKS = {
    "blocked": "✗ BLOCKED",
    "broken": "✗ BLOCKED",
    "refused": "✗ refused",
    "failed": "✗ failed",
    "error": "✗ error",
}


class Said(NamedTuple):
    text: str
    style: str = ""
    blocked: bool = False
    found: str = ""

    def styled(self) -> Text:
        text = Text(self.text, self.style)
        if self.found:
            text.highlight_words([self.found], "reverse", case_sensitive=False)
        return text


def transcript_lines(entries: Sequence[dict[str, Any]], unfolded: bool, wanted: str = "") -> list[Said]:
    """A line that holds what is `wanted` is never folded away."""

    def body(text: str, style: str = "", most: int = _FOLDED_LINES) -> Iterator[Said]:
        lines = safe(text).rstrip().split("\n")
        hits = [bool(wanted) and wanted.casefold() in line.casefold() for line in lines]
        shown = [
            Said(f"  {line}", style, found=wanted * hit)
            for n, (line, hit) in enumerate(zip(lines, hits, strict=True))
            if unfolded or hit or n < most
        ]
        yield from shown
        yield from [Said(f"  … {count(len(lines) - len(shown), 'more line')}", "dim italic")] * (
            len(shown) < len(lines)
        )

    lines, turn = list[Said](), 0
    for entry in entries:
        lines += body(f"{entry['outside']} is {OUTSIDE_CAVEAT}.", "yellow") if "outside" in entry else ()
        for message in entry.get("opening", ()):
            lines += [
                Said("Instructions" if message["role"] == "system" else "Goal", "bold"),
                *body(message["content"], "dim", 0),
            ]
        if "compaction" in entry:
            lines.append(Said(f"▲ compacted: {count(len(entry['compaction']['stubs']), 'result')} dropped", "yellow"))
        message, mark = entry.get("message", {}), _MARKS.get(entry.get("mark") or "")
        if message.get("role") == "assistant":
            turn += 1
            lines += [
                Said(""),
                Said(f"Turn {turn}", "bold"),
                *(body(message["content"]) if message.get("content") else ()),
            ]
            lines += [line for call in message.get("tool_calls", []) for line in body(_call(call["function"]), "cyan")]
        elif message.get("role") == "tool":
            lines += [Said(f"  {mark}", "bold red", mark == _MARKS["blocked"])] * bool(mark)
            lines += body(message["content"], "red" if mark else "dim")
        elif message:
            lines += body(message["content"], "yellow")
    return lines


def _call(function: dict[str, Any]) -> str:
    values = json.loads(function["arguments"]).values()
    first, *rest = [one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in values] or [""]
    return "\n".join([f"» {function.get('name')} {first}", *rest])
