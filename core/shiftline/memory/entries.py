"""What a model may be told of a note, as lines that name their source. The brief and `recall` share these rules."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from shiftline.memory.recall import Contradiction, Memory
from shiftline.memory.sources import ACCEPTED, PROBE, RANKS, Source, subject_key
from shiftline.memory.words import indexed_terms, terms

_LINE_CHARS = 500
_PASSAGE_CHARS = 350
_MAX_CONTRADICTIONS = 10
_MAX_UNCONFIRMED = 8


@dataclass(frozen=True)
class BriefEntry:
    """One line of a brief. `rank` orders it within its section. `asserts` is false if it only warns about a note.

    `short` is a fact's subject and value without its note.
    """

    path: str
    text: str
    rank: int = 0
    asserts: bool = True
    short: str = ""

    def __str__(self) -> str:
        line = " ".join("".join(c if c.isprintable() else " " for c in self.text[: 2 * _LINE_CHARS]).split())
        return f"- [{self.path}] {line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + '…'}"

    def shortened(self) -> "BriefEntry":
        return replace(self, text=self.short) if self.short else self


def sources_of(entries: Iterable[BriefEntry]) -> list[str]:
    """The notes that a reader of these lines relies on."""
    return list(dict.fromkeys(entry.path for entry in entries if entry.asserts))


def passages(source: Source, task: str, count: int = 1) -> list[str]:
    """The parts of a note that best match a task, in the note's order. A decision's outcome is always preferred."""
    task_terms = set(terms(task))
    scored = []
    heading = ""
    for block in re.split(r"\n\s*\n|\n(?=#|[-*] )", re.sub(r"(?m)^(#.*)$", r"\1\n", source.text[:100_000])):
        if block.lstrip().startswith("#"):
            heading = block.strip("# \n").lower()
            continue
        text = " ".join(re.sub(r"(?m)^\s*> ?|<!--.*?-->", "", block).split()).removeprefix("- ")
        if not text or heading == "status":
            continue
        is_outcome = source.kind == "decision" and heading in ("decision", "decision outcome")
        bonus = 100 if is_outcome else 0
        scored += [(len(task_terms & set(indexed_terms(piece))) + bonus, piece) for piece in _split_paragraph(text)]
    best = sorted(range(len(scored)), key=lambda number: -scored[number][0])[:count]
    return [scored[number][1] for number in sorted(best)]


class EntryWriter:
    """Writes the lines for one task. It gives each note once, and remembers the notes of which it could say nothing."""

    def __init__(self, memory: Memory, task: str, given: Iterable[str] = ()) -> None:
        self.memory = memory
        self.task = task
        self.unshowable: set[str] = set()
        self._seen = set(given)
        self._unconfirmed = 0

    def contradictions(self, *, only_related: bool = False) -> Iterator[BriefEntry]:
        """Entries for the open contradictions. They give neither the value nor the name of a losing note."""
        task_terms = set(terms(self.task))

        def shared_terms(conflict: Contradiction) -> int:
            return len(task_terms & set(indexed_terms(conflict.subject)))

        unsettled = [conflict for conflict in self.memory.contradictions if conflict.open]
        if only_related:
            unsettled = list(filter(shared_terms, unsettled))
        for conflict in sorted(unsettled, key=shared_terms, reverse=True)[:_MAX_CONTRADICTIONS]:
            if conflict.winner:
                claim = f"{conflict.subject} = {conflict.winner.value}"
                text = f"{claim}. This holds; a lower source that disagrees is withheld."
                yield BriefEntry(conflict.winner.source.path, text)
            else:
                text = f"{conflict.subject} is disputed between equal sources. Assume no value; if it matters, ask."
                yield BriefEntry(conflict.claims[0].source.path, text, asserts=False)

    def notes(self, candidates: Iterable[tuple[Source, int]]) -> Iterator[BriefEntry]:
        """The lines for these notes, each of which comes with the number of passages to quote from it."""
        for candidate, passage_count in candidates:
            source = self.memory.current(candidate)
            if source.path in self._seen or source.kind in ("ticket", "episode", "skill"):
                continue
            self._seen.add(source.path)
            if source.kind == "fact" and source.state == "proposed" and self.memory.may_show(source):
                self._unconfirmed += 1
            if source.state == "proposed" and self._unconfirmed > _MAX_UNCONFIRMED:
                continue
            lines = [entry for entry in self._entries(source, passage_count) if not self.misstates(source, entry.text)]
            if not lines:
                self.unshowable.add(source.path)
            yield from lines

    def _entries(self, source: Source, passage_count: int) -> Iterator[BriefEntry]:
        path = source.path
        if path in self.memory.withheld:
            yield from self._settled_values(source)
        elif source.kind == "decision" and source.over:
            text = f"{source.id or ''} is {source.state}, and does not hold: {source.title}"
            yield BriefEntry(path, text, source.rank, asserts=False)
        elif not self.memory.counts(source):
            return
        elif source.kind == "fact" and source.state == "proposed":
            yield BriefEntry(path, f"UNCONFIRMED: {source.title}", source.rank)
        elif source.detail("confirmed_by") == PROBE:
            yield BriefEntry(path, f"{source.title} (confirmed by a probe)", source.rank)
        else:
            heading = self._heading(source)
            first, *more = passages(source, self.task, passage_count) or [""]
            # A fact without a subject has nothing but its text to state it.
            short = heading if source.kind == "fact" and source.detail("subject") else ""
            yield BriefEntry(path, f"{heading}: {first}" if first else heading, source.rank, short=short)
            yield from (BriefEntry(path, text, source.rank) for text in more)

    def _settled_values(self, withheld: Source) -> Iterator[BriefEntry]:
        """In place of a withheld note, the winning value of each settled contradiction on its subjects."""
        subjects = set(map(subject_key, withheld.claims))
        for contradiction in self.memory.contradictions:
            winner = contradiction.winner
            if winner and not contradiction.open and subject_key(winner.subject) in subjects:
                yield BriefEntry(winner.source.path, f"{winner.subject} = {winner.value}", winner.rank)

    def _heading(self, source: Source) -> str:
        """A note's title, with its standing before it and its claims after it."""
        barred = self.memory.decisions.bars(source.path) if source.state == ACCEPTED else None
        status = f"does not hold for now: {barred.removeprefix('its decision ')}" if barred else source.state
        prefixes = {
            "decision": f"{source.id or ''} ({status or 'no status'}) ",
            "draft": "(draft) ",
            "note": "(unranked) ",
        }
        heading = prefixes.get(source.kind, "") + source.title
        if paths := source.lists.get("paths"):
            heading += f" (only for {', '.join(paths)})"
        own_subject = source.detail("subject")
        if claims := [f"{subject} = {value}" for subject, value in source.claims.items() if subject != own_subject]:
            heading += f" {{{'; '.join(claims)}}}"
        return heading

    def misstates(self, source: Source, text: str) -> bool:
        """Whether a note that ranks below the decisions gives some decision the wrong status."""
        below = source.rank > RANKS["decision"] and source.kind != "decision"
        return below and self.memory.decisions.misstated_in(text)


def byte_count(lines: Iterable[object]) -> int:
    return sum(len(str(line).encode(errors="replace")) + 1 for line in lines)


@dataclass(frozen=True)
class Space:
    lines: int
    bytes: float

    def after(self, taken: Iterable[object]) -> "Space":
        """What is left once these lines are written."""
        lines = list(taken)
        return Space(self.lines - len(lines), self.bytes - byte_count(lines))

    @property
    def exceeded(self) -> bool:
        return self.lines < 0 or self.bytes < 0

    def take(self, entries: Iterable[BriefEntry]) -> list[BriefEntry]:
        """The entries up to the first that does not fit."""
        kept = []
        left = self
        for entry in entries:
            left = left.after([entry])
            if left.exceeded:
                break
            kept.append(entry)
        return kept

    def take_all(self, entries: list[BriefEntry], required: set[BriefEntry]) -> list[BriefEntry] | None:
        """Every required entry, or None if they do not fit even when shortened.

        The space that is then left goes to the entries in their order: a required one gets its full text back, and
        any other is added.
        """
        left = self.after(entry.shortened() for entry in entries if entry in required)
        if left.exceeded:
            return None
        kept = []
        for entry in entries:
            reserved = [entry.shortened()] if entry in required else []
            with_entry = Space(left.lines + len(reserved), left.bytes + byte_count(reserved)).after([entry])
            if with_entry.exceeded:
                kept += reserved
            else:
                kept.append(entry)
                left = with_entry
        return kept


def _split_paragraph(text: str) -> Iterator[str]:
    """Split a paragraph into pieces that each fit on a line of the brief, between sentences where it has them."""
    piece = ""
    for sentence in re.split(r"(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])", text):
        if piece and len(piece) + len(sentence) > _PASSAGE_CHARS:
            yield piece.strip()
            piece = ""
        piece += sentence
        if len(piece) > _LINE_CHARS:
            *full, last = textwrap.wrap(piece, _PASSAGE_CHARS, drop_whitespace=False)
            yield from map(str.strip, full)
            piece = last
    if piece.strip():
        yield piece.strip()
