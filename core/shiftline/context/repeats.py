"""No passage is sent twice. Where a file or a tool's result repeats what a request holds, a pointer takes its place."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shiftline.context.blocks import GATHERED, split
from shiftline.context.compaction import calls_of, label
from shiftline.context.window import Part, Window
from shiftline.models.caching import Message

# A pointer is about half as long as this, so a shorter passage is cheaper to read again.
LEAST_CHARS = 300
_QUOTED_CHARS = 30
# Of the places where a common line stands, only the latest are tried.
_MOST_TRIED = 20
_NUMBER = re.compile(r"(?m)^\d+\t")
# These tools number their lines, and so does an excerpt of a file. Anywhere else, such a number is data.
_NUMBERING_TOOLS = ("read", "edit", "search")
_EXCERPT = re.compile(r"(?m)^\[(lines \d+-\d+ left out|all \d+ lines)\]$")
# These lines say what the text around them is: a block's tags, a file's heading, or a note such as an exit status.
_FRAME = re.compile(r"</?\w+>|=== .*|\[.*\]")


@dataclass(frozen=True)
class _Source:
    """Lines that the model has been sent. `number` is their message's, and `name` is how a pointer refers to them."""

    number: int
    name: str
    lines: Sequence[str]


def opening_without_repeats(messages: list[Message]) -> list[Message]:
    """Only the product's files give way. Instructions, the ticket and the diff stay whole, wherever they stand."""
    system, goal = messages
    blocks = list(split(goal["content"], ""))
    kept = [*split(system["content"], ""), *(block for block in blocks if block[0] not in GATHERED)]
    known, content = _Known(source for tag, text in kept for source in _of_block(0, tag, text)), goal["content"]
    for tag, text in blocks:
        if tag in GATHERED:
            files = []
            for file in _files(text):
                files.append(known.shortened(file, bool(_EXCERPT.search(file)))[0])
                known.add(_of_block(1, tag, files[-1]))
            content = content.replace(text, "\n".join(files), 1)
    return [system, goal | {"content": content}]


def result_without_repeats(window: Window, tool: str, text: str) -> dict[str, Any] | None:
    """What to send for the next result, and the numbers of the messages that it points to. None if all is new."""
    if len(text) < LEAST_CHARS:
        return None
    numbered = tool in _NUMBERING_TOOLS
    short, sources = _Known(_of_parts(window.parts), set(_lines(text, numbered))).shortened(text, numbered)
    if not sources:
        return None
    return {"text": short, "from": sorted(sources)}


class _Known:
    """An index of the lines that a request holds. With `sought`, only those lines can start a passage."""

    def __init__(self, sources: Iterable[_Source], sought: set[str] | None = None) -> None:
        self._places: dict[str, list[tuple[_Source, int]]] = defaultdict(list)
        self._sought = sought
        self.add(sources)

    def add(self, sources: Iterable[_Source]) -> None:
        for source in sources:
            for position, line in enumerate(source.lines):
                if (self._sought is None or line in self._sought) and line.strip():
                    self._places[line].append((source, position))

    def shortened(self, text: str, numbered: bool) -> tuple[str, set[int]]:
        rows, bare = text.split("\n"), _lines(text, numbered)
        # A passage never spans a gap in the numbers, since a line without one stands in every gap.
        lines = [
            None if _FRAME.fullmatch(row) or (numbered and row == line) else line
            for row, line in zip(rows, bare, strict=True)
        ]
        kept, sources, start = [], set(), 0
        while start < len(rows):
            places = self._places.get(lines[start] or "", [])[-_MOST_TRIED:]
            matches = [(_shared(lines, start, source.lines, at), source) for source, at in reversed(places)]
            count, source = max(matches, key=lambda match: match[0], default=(0, None))
            if source and sum(map(len, passage := rows[start : start + count])) >= LEAST_CHARS:
                kept.append(_pointer(passage, bare[start : start + count], source))
                sources.add(source.number)
                start += count
            else:
                kept.append(rows[start])
                start += 1
        return "\n".join(kept), sources


def _shared(lines: Sequence[str | None], start: int, others: Sequence[str], at: int) -> int:
    """How many lines are equal from these two positions on, without any blank ones at the end."""
    count = most = 0
    while start + count < len(lines) and at + count < len(others) and lines[start + count] == others[at + count]:
        count += 1
        most = count if others[at + count - 1].strip() else most
    return most


def _pointer(rows: Sequence[str], lines: Sequence[str], source: _Source) -> str:
    first, last = (row.partition("\t")[0] for row in (rows[0], rows[-1]))
    which = f"Lines {first}-{last}" if rows != lines else f"{len(lines)} lines"
    start, end = lines[0].strip()[:_QUOTED_CHARS], lines[-1].strip()[-_QUOTED_CHARS:]
    return f"[{which}, from `{start}` to `{end}`: the same as in {source.name}]"


def _lines(text: str, numbered: bool) -> list[str]:
    return (_NUMBER.sub("", text) if numbered else text).split("\n")


def _files(text: str) -> list[str]:
    return re.split(r"\n(?==== )", text)


def _of_block(number: int, tag: str, text: str) -> Iterator[_Source]:
    name = f"the {tag} block" if tag else "your instructions"
    for file in _files(text):
        heading = re.match(r"=== (.{1,200})\n", file)
        yield _Source(number, f"{heading[1]} in {name}" if heading else name, _lines(file, bool(_EXCERPT.search(file))))
    if tag.endswith("diff"):
        after = [line[1:] if line[:1] in "+ " else line for line in text.split("\n") if not line.startswith("-")]
        yield _Source(number, f"the new side of {name}, after the files", after)


def _of_parts(parts: Sequence[Part]) -> Iterator[_Source]:
    calls = calls_of((part.number, part.message) for part in parts)
    age = sum(part.kind == "reply" for part in parts)
    for part in parts:
        age -= part.kind == "reply"
        when = f"{age + 1} replies back" if age else "in your last reply"
        if part.kind == "opening":
            for tag, text in split(part.message["content"], ""):
                yield from _of_block(part.number, tag, text)
        elif part.kind == "result" and (call := calls.get(part.number)):
            lines = _lines(part.message["content"], call.get("name") in _NUMBERING_TOOLS)
            yield _Source(part.number, f"the result of `{label(call)}`, {when}", lines)
        for call in (made["function"] for made in part.message.get("tool_calls", [])):
            for text in _long_texts(json.loads(call["arguments"])):
                yield _Source(part.number, f"your call `{label(call)}`, {when}", text.split("\n"))


def _long_texts(arguments: object) -> Iterator[str]:
    waiting = [arguments]
    for value in waiting:
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) >= LEAST_CHARS // 2:
            yield value
