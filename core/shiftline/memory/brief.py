"""The brief: what the vault knows about one ticket, written by code, bounded, and with a source on every line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from shiftline.journal.events import Briefed, Proposed
from shiftline.journal.store import Journal
from shiftline.memory import episodes, skills
from shiftline.memory.recall import Memory
from shiftline.memory.sources import ACCEPTED, PROBE, RANKS, Source, links_in, subject_key
from shiftline.memory.words import terms
from shiftline.models.prices import BYTES_A_TOKEN
from shiftline.vault.agents import Agent
from shiftline.vault.tickets import Ticket

MAX_LINES = 150
SECTIONS = (
    "Source order",
    "Open contradictions",
    "Facts that fit the task",
    "Procedures that worked",
    "Recent episodes",
)
_ORDER = (
    "- [law/ decisions/ architecture/ rules/ facts/ drafts/] rank in this order, and a higher one wins.",
    "- [facts/ episodes/] A line marked UNCONFIRMED or `said` never binds, and your own memory ranks below those.",
)
_LINE_CHARS = 500
_MOST = {"contradictions": 10, "procedures": 8, "episodes": 5, "rejections": 5, "unconfirmed": 8, "standing": 15}
# What the other sections may each take of the room, so that facts get most of it.
_SIDE_SHARE = 0.15
_PASSAGES_OF_A_LINKED_NOTE = 4
_FOLLOWED_HITS = 5


@dataclass(frozen=True)
class Entry:
    """One line. `rank` orders it within its section, and it `asserts` unless it only warns of its source."""

    path: str
    text: str
    rank: int = 0
    asserts: bool = True

    def __str__(self) -> str:
        line = " ".join("".join(c if c.isprintable() else " " for c in self.text[: 2 * _LINE_CHARS]).split())
        return f"- [{self.path}] {line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + '…'}"


@dataclass(frozen=True)
class Brief:
    text: str
    sources: list[str]


def brief(memory: Memory, journal: Journal, agent: Agent, ticket: Ticket, tokens: int) -> Brief:
    task = f"{ticket.card.title}\n{ticket.note.body}"
    author = _Author(memory, task)
    headings = [f"## {name}" for name in SECTIONS]
    lines = MAX_LINES - len(headings) - len(_ORDER)
    size = int(tokens * BYTES_A_TOKEN) - _size([*headings, *_ORDER])
    disputes, procedures, past = (
        _fitting(entries, lines, size * _SIDE_SHARE)
        for entries in (
            author.contradictions(),
            author.procedures(journal, agent),
            author.episodes(journal, agent.name),
        )
    )
    taken = [*disputes, *procedures, *past]
    facts = sorted(
        _fitting(author.facts(ticket), lines - len(taken), size - _size(taken)), key=lambda entry: entry.rank
    )
    bodies = (_ORDER, disputes, facts, procedures, past)
    text = "\n".join(str(line) for heading, body in zip(headings, bodies, strict=True) for line in (heading, *body))
    return Brief(text, list(dict.fromkeys(entry.path for entry in [*facts, *taken] if entry.asserts)))


def relied_on(journal: Journal, ticket: str, run: str, *, proposals: bool = False) -> list[str]:
    """The notes that a run's brief was made of, and with `proposals` the facts that it proposed."""
    told = [path for one in journal.events(Briefed, ticket=ticket) if one.run == run for path in one.sources]
    return told + [one.path for one in journal.events(Proposed, ticket=ticket) if one.run == run and proposals]


def passages(source: Source, task: str, count: int = 1) -> list[str]:
    """The parts of a note that share most with a task, in the note's order. In a decision, its outcome comes first."""
    wanted, scored, heading = set(terms(task)), [], ""
    for block in re.split(r"\n\s*\n|\n(?=#|[-*] )", re.sub(r"(?m)^(#.*)$", r"\1\n", source.text[:100_000])):
        if block.lstrip().startswith("#"):
            heading = block.strip("# \n").lower()
        elif text := " ".join(re.sub(r"(?m)^\s*> ?|<!--.*?-->", "", block).split()).removeprefix("- "):
            outcome = source.kind == "decision" and heading in ("decision", "decision outcome")
            for piece in _pieces(text) if heading != "status" else ():
                scored.append((len(wanted & set(terms(piece))) + 100 * outcome, piece))
    best = sorted(range(len(scored)), key=lambda number: -scored[number][0])[:count]
    return [scored[number][1] for number in sorted(best)]


class _Author:
    def __init__(self, memory: Memory, task: str) -> None:
        self.memory, self.task = memory, task

    def contradictions(self) -> Iterator[Entry]:
        """Neither the losing value nor anything else of the losing note is given, not even its name."""
        wanted = set(terms(self.task))
        unsettled = [one for one in self.memory.contradictions if one.open]
        for one in sorted(unsettled, key=lambda one: -len(wanted & set(terms(one.subject))))[: _MOST["contradictions"]]:
            if one.winner:
                text = f"{one.subject} = {one.winner.value}. This holds; a lower source that disagrees is withheld."
                yield Entry(one.winner.source.path, text)
            else:
                text = f"{one.subject} is disputed between equal sources. Assume no value; if it matters, ask."
                yield Entry(one.claims[0].source.path, text, asserts=False)

    def facts(self, ticket: Ticket) -> Iterator[Entry]:
        seen: set[str] = set()
        unconfirmed = 0
        for found, depth in self._candidates(ticket):
            source = self.memory.current(found)
            if source.path in seen or source.kind in ("ticket", "episode", "skill"):
                continue
            seen.add(source.path)
            unconfirmed += source.kind == "fact" and source.state == "proposed" and self.memory.may_show(source)
            if source.state != "proposed" or unconfirmed <= _MOST["unconfirmed"]:
                yield from (entry for entry in self._entries(source, depth) if not self._misstates(source, entry.text))

    def procedures(self, journal: Journal, agent: Agent) -> Iterator[Entry]:
        offered = skills.offered(self.memory, agent.skills)
        merged, rejected = skills.records(journal) if offered else ({}, {})
        fits = (
            [skills.name_of(one) for one in self.memory.index.matching(self.task, ["skill"], len(offered))]
            if offered
            else []
        )
        worked = [name for name in dict.fromkeys([*fits, *offered]) if name in offered and merged.get(name)]
        for name in worked[: _MOST["procedures"]]:
            record = f"merged {merged[name]}, rejected {rejected.get(name, 0)}"
            yield Entry(offered[name].path, f"{name} ({record}): {skills.description_of(offered[name])[:200]}")

    def episodes(self, journal: Journal, agent: str) -> Iterator[Entry]:
        index, whose = self.memory.index, "kind = 'episode' AND state = ?"
        latest = index.where(whose, "operator", limit=2, order="path DESC")
        fitting = (
            [one for one in index.matching(self.task, ["episode"], 200) if one.state == "operator"] if latest else []
        )
        for one in islice({one.path: one for one in [*fitting[:3], *latest]}.values(), _MOST["rejections"]):
            reason = episodes.part(one, episodes.REJECTED_FOR)
            text = f"{one.title} ({one.detail('ticket')}). The operator's reason: {reason}"
            if self.memory.may_show(one) and not self._misstates(one, text):
                yield Entry(one.path, text)
        for one in filter(self.memory.may_show, index.where(whose, agent, limit=_MOST["episodes"], order="path DESC")):
            said = episodes.part(one, episodes.SAID)
            # What an agent said may repeat what it was told or proposed, so it falls with any of those.
            told = relied_on(journal, one.detail("ticket"), one.detail("run"), proposals=True)
            if self._misstates(one, said) or not self.memory.still_hold(told):
                said = ""
            observed = episodes.part(one, episodes.OBSERVED)[:220]
            yield Entry(one.path, f"observed: {observed}" + f" | said, unchecked: {said[:200]}" * bool(said))

    def _candidates(self, ticket: Ticket) -> Iterator[tuple[Source, int]]:
        """Sources in the order in which they deserve room, each with how many of its passages to give."""
        index = self.memory.index
        linked = [
            *self.memory.decisions.chain(ticket.card.decision),
            *self._linked(links_in(ticket.note.source, ticket.card.path)),
        ]
        yield from ((one, _PASSAGES_OF_A_LINKED_NOTE) for one in linked)
        hits = index.covering(self.task, list(RANKS), 2 * MAX_LINES)
        first, rest = hits[: MAX_LINES // 5], hits[MAX_LINES // 5 :]
        yield from ((one, 2 if number < _FOLLOWED_HITS else 1) for number, one in enumerate(first))
        # Only a note that a person stands behind may draw others in.
        guides = [one for one in [*linked, *hits[:_FOLLOWED_HITS]] if one.vouched and self.memory.may_show(one)]
        yield from ((one, 1) for guide in guides for one in self._linked(guide.links[:10]) if one.kind in RANKS)
        # Law and rules bind every ticket, whether or not it uses their words.
        standing = index.where("kind IN ('law', 'rule')", limit=_MOST["standing"] + 1, order="kind, path")
        yield from ((one, 1) for one in [*(standing if len(standing) <= _MOST["standing"] else []), *rest])

    def _linked(self, names: Iterable[str]) -> list[Source]:
        return [one for one in map(self.memory.index.named, islice(names, MAX_LINES)) if one]

    def _entries(self, source: Source, depth: int) -> Iterator[Entry]:
        path, rank = source.path, source.rank
        if source.kind == "decision" and source.over and path not in self.memory.withheld:
            yield Entry(
                path, f"{source.id or ''} is {source.state}, and does not hold: {source.title}", rank, asserts=False
            )
        elif source.path in self.memory.withheld:
            winners = (one.winner for one in self.memory.contradictions if one.winner and not one.open)
            for won in (won for won in winners if subject_key(won.subject) in map(subject_key, source.claims)):
                yield Entry(won.source.path, f"{won.subject} = {won.value}", won.rank)
        elif not self.memory.counts(source):
            return
        elif source.kind == "fact" and source.state == "proposed":
            yield Entry(path, f"UNCONFIRMED: {source.title}", rank)
        elif source.detail("confirmed_by") == PROBE:
            yield Entry(path, f"{source.title} (confirmed by a probe)", rank)
        else:
            claims = [
                f"{subject} = {value}"
                for subject, value in source.claims.items()
                if subject != source.detail("subject")
            ]
            barred = self.memory.decisions.bars(path) if source.state == ACCEPTED else None
            status = f"does not hold for now: {barred.removeprefix('its decision ')}" if barred else source.state
            tag = {
                "decision": f"{source.id or ''} ({status or 'no status'}) ",
                "draft": "(draft) ",
                "note": "(unranked) ",
            }
            first, *more = passages(source, self.task, depth) or [""]
            head = f"{tag.get(source.kind, '')}{source.title}" + f" {{{'; '.join(claims)}}}" * bool(claims)
            yield from (Entry(path, text, rank) for text in [f"{head}: {first}" if first else head, *more])

    def _misstates(self, source: Source, text: str) -> bool:
        """Whether prose below the decisions gives a decision another status than the log does."""
        below = source.rank > RANKS["decision"] and source.kind != "decision"
        return below and self.memory.decisions.misstated_in(text)


def _pieces(text: str) -> Iterator[str]:
    """A paragraph cut at sentences into parts that fit a line."""
    piece = ""
    for sentence in re.split(r"(?<=[.!?]) ", text):
        if piece and len(piece) + len(sentence) > _LINE_CHARS * 0.7:
            yield piece
            piece = ""
        piece = f"{piece} {sentence}".strip()
    yield piece


def _size(lines: Iterable[object]) -> int:
    return sum(len(str(line).encode(errors="replace")) + 1 for line in lines)


def _fitting(entries: Iterable[Entry], lines: int, size: float) -> list[Entry]:
    kept: list[Entry] = []
    for entry in entries:
        size -= _size([entry])
        if size < 0 or len(kept) == lines:
            break
        kept.append(entry)
    return kept
