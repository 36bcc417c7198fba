"""The `## Spec` and `## Criteria` sections of a ticket's body."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from shiftline.vault.notes import Note

if TYPE_CHECKING:
    from markdown_it.token import Token

_CHECK = re.compile(r"(?<!`)(`+)(?!`)((?:(?!\1).)+)\1[ .]*$")
_BOX = re.compile(r"^\[[ xX]?\]\s*")


@dataclass(frozen=True)
class Criterion:
    """Something that must be true, and the command that shows it: the code span that ends its line."""

    text: str
    check: str | None

    def __str__(self) -> str:
        if self.check is None:
            return self.text
        ticks = "`" * (max(map(len, re.findall("`+", self.check)), default=0) + 1)
        pad = " " if len(ticks) > 1 else ""
        return f"{self.text} {ticks}{pad}{self.check}{pad}{ticks}"


def section(note: Note, name: str) -> str:
    span = _span(note, name)
    return "\n".join(note.body.split("\n")[span[0] : span[1]]).strip() if span else ""


def criteria(note: Note) -> list[Criterion]:
    return [criterion for criterion, _ in _criteria_lines(note)]


def with_spec(note: Note, text: str) -> Note:
    return _with_section(note, "Spec", text.split("\n"))


def with_criteria(note: Note, added: list[Criterion], removed: set[str]) -> Note:
    """Add criteria and remove those whose text is in `removed`. Every other line stays as it is."""
    for criterion, (start, end) in reversed(_criteria_lines(note)):
        if str(criterion) in removed and criterion not in added:
            note = note.with_lines(note.body_start + start, note.body_start + end, [])
    present, kept = criteria(note), section(note, "Criteria")
    lines = [f"- [ ] {criterion}" for criterion in added if criterion not in present]
    return _with_section(note, "Criteria", (kept.split("\n") if kept else []) + lines) if lines else note


def contained(text: str) -> str:
    """Markdown that cannot end the section it is put in, or swallow the next one."""
    lines = re.split(r"\r\n|\r|\n", text.replace("\0", "").strip())
    for start, _ in _headings("\n".join(lines)):
        lines[start] = "### " + lines[start].lstrip("# \t")
    return "\n".join(lines + _fence_closer("\n".join(lines)))


@cache
def _tokens_of() -> "Callable[[str], list[Token]]":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "lheading"]).parse


def _headings(text: str) -> list[tuple[int, str]]:
    tokens = _tokens_of()(text)
    return [
        (token.map[0], tokens[number + 1].content)
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.tag in ("h1", "h2") and token.map
    ]


def _fence_closer(text: str) -> list[str]:
    last = _tokens_of()(text + "\n\n# end")[-1]
    return [last.markup] if last.type == "fence" else []


def _span(note: Note, name: str) -> tuple[int, int] | None:
    """The body lines under a heading."""
    headings = [*_headings(note.body), (len(note.lines) - note.body_start, "")]
    for (start, title), (end, _) in pairwise(headings):
        if title.strip(" :*").lower().removeprefix("acceptance ") == name.lower():
            return start + 1, end
    return None


def _criteria_lines(note: Note) -> list[tuple[Criterion, tuple[int, int]]]:
    start, end = _span(note, "Criteria") or (0, 0)
    tokens, found = _tokens_of()(note.body), []
    for number, token in enumerate(tokens):
        opens_item = token.type == "inline" and tokens[number - 2].type == "list_item_open"
        if opens_item and token.map and start <= token.map[0] < end:
            line = _BOX.sub("", re.sub(r"\s*\n\s*", " ", token.content))
            check = _CHECK.search(line)
            criterion = Criterion(line[: check.start()].strip(), check[2].strip()) if check else Criterion(line, None)
            found.append((criterion, (token.map[0], token.map[1])))
    return found


def _with_section(note: Note, name: str, lines: list[str]) -> Note:
    total = len(note.lines)
    if span := _span(note, name):
        start, end = (note.body_start + number for number in span)
        return note.with_lines(start, end, lines + ([""] if end < total else []))
    gap = [""] if note.lines[note.body_start :] and note.lines[-1].strip() else []
    return note.with_lines(total, total, [*_fence_closer(note.body), *gap, f"## {name}", *lines])
