"""Replacing text in a file that is held in memory, and describing a miss or the result by its lines."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches

from shiftline.agents.stops import Rejected
from shiftline.sandbox.files import MAX_FILE_BYTES
from shiftline.text import lines_of, numbered, plain, styled_like

_CONTEXT_LINES = 3
_MOST_LINES = 30
_MOST_PLACES = 10
_LINE_CHARS = 300
_COMPARED_CHARS = 2000
_LEAST_LIKENESS = 0.5


@dataclass
class EditedFile:
    """A file with the edits so far. Without `may_quote`, its messages give line numbers but none of its text."""

    name: str
    stored: str
    may_quote: bool = True
    # The first and last line of each replacement, in the text as it is now.
    changed: list[tuple[int, int]] = field(default_factory=list)

    def replace(self, old: str, new: str, everywhere: bool) -> None:
        # An edit that spells out carriage returns is about them, so it is taken literally.
        literal = "\r" in old + new and old in self.stored
        text = self.stored if literal else plain(self.stored)
        if not literal:
            old, new = plain(old) or old, plain(new)
        pieces = text.split(old)
        if len(pieces) == 1:
            raise Rejected(self._miss(old))
        if not everywhere and text.find(old, len(pieces[0]) + 1) >= 0:
            raise Rejected(self._ambiguity(text, old))
        if len(text) + (len(pieces) - 1) * (len(new) - len(old)) > MAX_FILE_BYTES:
            raise Rejected(f"A file may hold at most {MAX_FILE_BYTES:,} bytes.")
        self._track(pieces, old, new)
        self.stored = new.join(pieces) if literal else styled_like(self.stored, new.join(pieces))

    def report(self) -> str:
        """The changed lines as they are now, with a few lines around them."""
        ranges: list[tuple[int, int]] = []
        for first, last in sorted(self.changed):
            if ranges and first - ranges[-1][1] <= 2 * _CONTEXT_LINES + 1:
                ranges[-1] = (ranges[-1][0], max(last, ranges[-1][1]))
            else:
                ranges.append((first, last))
        if not self.may_quote:
            return f"Edited {self.name}, at line {_listed([first for first, _ in ranges])}."
        shown = [self._quote(first - _CONTEXT_LINES, last + _CONTEXT_LINES) for first, last in ranges[:_MOST_PLACES]]
        if rest := [first for first, _ in ranges[_MOST_PLACES:]]:
            shown.append(f"[Also changed, at line {_listed(rest)}.]")
        return f"Edited {self.name}:\n" + "\n--\n".join(shown)

    def _track(self, pieces: list[str], old: str, new: str) -> None:
        growth, line = new.count("\n") - old.count("\n"), 1
        earlier, added = self.changed, []
        for piece in pieces[:-1]:
            line += piece.count("\n")
            earlier = [(_moved(first, line, growth), _moved(last, line, growth)) for first, last in earlier]
            added.append((line, line + new.removesuffix("\n").count("\n")))
            line += new.count("\n")
        self.changed = earlier + added

    def _miss(self, old: str) -> str:
        said, wanted = f"`old` is not in {self.name}.", lines_of(old)
        if all(re.match(r" *\d+\t", line) for line in wanted):
            return f"{said} Leave out the line numbers and the tab after each."
        lines = lines_of(self.stored)
        first = _nearest(lines, wanted)
        if first is None:
            return f"{said} Nothing there is like it."
        last = first + len(wanted) - 1
        said += f" The nearest match is at line {first}"
        if "".join(old.split()) in "".join("".join(lines[first - 1 : last]).split()):
            said += ", and differs only in whitespace"
        return f"{said}:\n{self._quote(first - 1, last + 1)}" if self.may_quote else f"{said}."

    def _ambiguity(self, text: str, old: str) -> str:
        starts, line, position = [], 1, 0
        for found in re.finditer(f"(?={re.escape(old)})", text):
            line += text.count("\n", position, found.start())
            position = found.start()
            starts.append(line)
        distinct = list(dict.fromkeys(starts))
        said = (
            f"`old` occurs {len(starts)} times in {self.name}, at line {_listed(distinct)}. "
            "Add surrounding lines to make it unique, or set `replace_all`."
        )
        if not self.may_quote:
            return said
        return f"{said}\n" + "\n--\n".join(self._quote(line - 1, line + 1) for line in distinct[:_MOST_PLACES])

    def _quote(self, first: int, last: int) -> str:
        shown = numbered(lines_of(self.stored), first, last)
        if len(shown) > _MOST_LINES:
            half = _MOST_LINES // 2
            shown[half:-half] = [f"[{len(shown) - _MOST_LINES:,} lines left out]"]
        return "\n".join(line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]} […]" for line in shown)


def _moved(line: int, edited: int, growth: int) -> int:
    return max(line + growth, edited) if line > edited else line


def _listed(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[: 3 * _MOST_PLACES]))
    return f"{shown} and {len(lines) - 3 * _MOST_PLACES:,} more" if len(lines) > 3 * _MOST_PLACES else shown


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """The first line of the most similar passage. Only passages that resemble a long wanted line are compared."""
    lines = [" ".join(line.split())[:_LINE_CHARS] for line in lines]
    wanted = [" ".join(line.split())[:_LINE_CHARS] for line in wanted]
    starts: list[int] = []
    for anchor in sorted(filter(None, wanted), key=len, reverse=True)[:3]:
        like = {line for line in lines if anchor in line}
        like = like or set(get_close_matches(anchor, set(lines), 3, _LEAST_LIKENESS))
        starts += [max(index - wanted.index(anchor), 0) for index, line in enumerate(lines) if line in like][:20]

    def likeness(start: int) -> float:
        passage = "\n".join(lines[start : start + len(wanted)])
        return SequenceMatcher(None, passage[:_COMPARED_CHARS], "\n".join(wanted)[:_COMPARED_CHARS]).ratio()

    return max(sorted(set(starts)), key=likeness) + 1 if starts else None
