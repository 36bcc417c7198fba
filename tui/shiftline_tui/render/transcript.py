"""A run's transcript as lines of text: the messages, the tool calls and their results."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.text import Text

from shiftline import OUTSIDE_CAVEAT, RunningCommand, count
from shiftline_tui.render.text import safe

_FOLDED_LINES = 6
NO_TRANSCRIPT = "There is no transcript. A finished ticket's transcripts are removed after retention.transcript_days."
_MARKS = {
    "blocked": "✗ BLOCKED",
    "broken": "✗ BLOCKED",
    "refused": "✗ refused",
    "failed": "✗ failed",
    "error": "✗ error",
}


class TranscriptLine(NamedTuple):
    """A line of a transcript. `match` is the search text, if this line contains it."""

    text: str
    style: str = ""
    blocked: bool = False
    match: str = ""

    def styled(self) -> Text:
        text = Text(self.text, self.style)
        if self.match:
            text.highlight_words([self.match], "reverse", case_sensitive=False)
        return text


def transcript_lines(entries: Sequence[dict[str, Any]], unfolded: bool, search: str = "") -> list[TranscriptLine]:
    """Lay out a transcript. Long texts are folded unless `unfolded`, but lines that contain `search` are shown."""
    lines: list[TranscriptLine] = []

    def add(text: str, style: str = "", limit: int = _FOLDED_LINES) -> None:
        lines.extend(_indented(text, style, None if unfolded else limit, search))

    turn = 0
    for entry in entries:
        if "outside" in entry:
            add(f"{entry['outside']} is {OUTSIDE_CAVEAT}.", "yellow")
        for message in entry.get("opening", ()):
            lines.append(TranscriptLine("Instructions" if message["role"] == "system" else "Goal", "bold"))
            add(message["content"], "dim", limit=0)
        if "compaction" in entry:
            dropped = count(len(entry["compaction"]["stubs"]), "result")
            lines.append(TranscriptLine(f"▲ compacted: {dropped} dropped", "yellow"))
        message = entry.get("message", {})
        if message.get("role") == "assistant":
            turn += 1
            lines.extend([TranscriptLine(""), TranscriptLine(f"Turn {turn}", "bold")])
            if message.get("content"):
                add(message["content"])
            for call in message.get("tool_calls", []):
                add(_call_text(call["function"]), "cyan")
        elif message.get("role") == "tool":
            mark = _MARKS.get(entry.get("mark") or "")
            if mark:
                lines.append(TranscriptLine(f"  {mark}", "bold red", blocked=mark == _MARKS["blocked"]))
            add(message["content"], "red" if mark else "dim")
            lines += [
                TranscriptLine(f"  [image: {safe(image['label'])}]", "cyan") for image in message.get("images", ())
            ]
        elif message:
            add(message["content"], "yellow")
    return lines


def running_lines(commands: Sequence[RunningCommand], most: int = 0) -> list[TranscriptLine]:
    """The commands that have not ended, each with the last of its output."""
    lines = []
    for running in commands:
        lines.append(TranscriptLine(f"● running: {safe(' '.join(running.command.split()))}", "bold green"))
        lines += [TranscriptLine(f"  {line}") for line in safe(running.output).rstrip().splitlines()[-most:]]
    return lines


def _indented(text: str, style: str, limit: int | None, search: str) -> list[TranscriptLine]:
    lines = safe(text).rstrip().split("\n")
    shown = []
    for number, line in enumerate(lines):
        match = search if search and search.casefold() in line.casefold() else ""
        if match or limit is None or number < limit:
            shown.append(TranscriptLine(f"  {line}", style, match=match))
    if hidden := len(lines) - len(shown):
        shown.append(TranscriptLine(f"  … {count(hidden, 'more line')}", "dim italic"))
    return shown


def _call_text(function: dict[str, Any]) -> str:
    values = json.loads(function["arguments"]).values()
    texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
    return f"» {function.get('name')} " + "\n".join(texts)
