"""The brief: what the vault knows about one ticket. Code writes it, its size is bounded, and each line has a source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from shiftline.journal.events import Briefed, Proposed
from shiftline.journal.store import Journal
from shiftline.memory import episodes, skills
from shiftline.memory.entries import BriefEntry, EntryWriter, Space, sources_of
from shiftline.memory.recall import Memory
from shiftline.memory.rule_notes import RuleNote, covering, rule_notes
from shiftline.memory.sources import RANKS, UNBINDING, Source, key, links_in
from shiftline.models.prices import BYTES_A_TOKEN
from shiftline.vault.agents import Agent
from shiftline.vault.tickets import Ticket

RECALL_TOOL = "recall"
MAX_LINES = 150
SECTIONS = (
    "Source order",
    "Open contradictions",
    "Facts that fit the task",
    "Procedures that worked",
    "Recent episodes",
)
_SOURCE_ORDER = (
    "- [law/ decisions/ architecture/ rules/ facts/ drafts/] rank in this order, and a higher one wins.",
    "- [facts/ episodes/] A line marked UNCONFIRMED or `said` never binds, and your own memory ranks below those.",
)
_MAX_ENTRIES = {"procedures": 8, "episodes": 5, "rejections": 5, "standing": 15}
# The share of the size limit that each other section may use, so that facts get most of it.
_OTHER_SECTION_SHARE = 0.15
_PASSAGES_PER_LINKED_NOTE = 4
_FOLLOWED_HITS = 5
_BEST_HITS = 30
_EPISODES_READ = 15
_RECALLED_LINES = 40
_CONFIRMED_FACTS = "kind = 'fact' AND state = 'active' AND problem IS NULL"


@dataclass(frozen=True)
class Brief:
    text: str
    sources: list[str]
    # It has only its headings and the order of sources.
    is_empty: bool = False


def brief(
    memory: Memory, journal: Journal, agent: Agent, ticket: Ticket, tokens: int, given: Sequence[RuleNote] = ()
) -> Brief:
    """`given` are the rules that the agent gets beside its brief. They count as sources, and are not quoted."""
    writer = _SectionWriter(memory, f"{ticket.card.title}\n{ticket.note.body}", [rule.path for rule in given])
    headings = [f"## {name}" for name in SECTIONS]
    space = Space(MAX_LINES, int(tokens * BYTES_A_TOKEN)).after([*headings, *_SOURCE_ORDER])
    section = Space(space.lines, space.bytes * _OTHER_SECTION_SHARE)
    contradictions = section.take(writer.contradictions())
    procedures = section.take(writer.procedures(journal, agent))
    recent = section.take(writer.episodes(journal, agent.name, ticket.id, given))
    others = [*contradictions, *procedures, *recent]
    facts = writer.facts(ticket, space.after(others), can_recall=RECALL_TOOL in agent.tools)
    facts.sort(key=lambda entry: entry.rank)
    bodies = (_SOURCE_ORDER, contradictions, facts, procedures, recent)
    text = "\n".join(str(line) for heading, body in zip(headings, bodies, strict=True) for line in (heading, *body))
    sources = dict.fromkeys([*sources_of([*facts, *others]), *(rule.path for rule in given)])
    return Brief(text, list(sources), is_empty=not (facts or others))


def recalled(memory: Memory, query: str, max_bytes: int) -> Brief:
    """The ranked notes that a query names or matches, best first, as a brief would give them."""
    writer = EntryWriter(memory, query)
    names = [query, *links_in(query)]
    named = [note for note in map(memory.index.named, names) if note and note.kind in RANKS]
    hits = memory.index.covering(query, list(RANKS), 2 * MAX_LINES)
    candidates = [(note, _PASSAGES_PER_LINKED_NOTE) for note in named] + _with_passage_counts(hits)
    entries = chain(writer.contradictions(only_related=True), writer.notes(candidates))
    found = list(islice(entries, _RECALLED_LINES + 1))
    more = "More notes match. Use fewer or rarer words to see them."
    shown = Space(_RECALLED_LINES + 1, max_bytes).after([more]).take(found)
    lines = [*map(str, shown), more] if len(shown) < len(found) else map(str, shown)
    return Brief("\n".join(lines), sources_of(shown))


def relied_on(journal: Journal, ticket: str, run: str, *, proposals: bool = False) -> list[str]:
    """The paths of the notes that a run was briefed on or recalled. With `proposals`, also the facts it proposed."""
    paths = [path for event in journal.events(Briefed, ticket=ticket) if event.run == run for path in event.sources]
    if proposals:
        paths += [event.path for event in journal.events(Proposed, ticket=ticket) if event.run == run]
    return paths


class _SectionWriter(EntryWriter):
    """Each public method gives the entries of one section, the most important first."""

    def facts(self, ticket: Ticket, space: Space, *, can_recall: bool) -> list[BriefEntry]:
        """The notes that match the ticket, then the other confirmed facts, which may be relevant under other words."""
        index = self.memory.index
        confirmed = set(index.column("path", _CONFIRMED_FACTS)) - self.memory.withheld - self.memory.lapsed.keys()
        hits = index.covering(self.task, list(RANKS), 2 * MAX_LINES)
        leading = list(islice(self.notes(self._leading(ticket, hits[:_BEST_HITS])), MAX_LINES))
        weaker: Iterable[BriefEntry] = self.notes((note, 1) for note in hits[_BEST_HITS:])
        unmatched: Iterable[BriefEntry] = self.notes(self._newest(confirmed))
        if len(confirmed) <= space.lines:
            weaker, unmatched = list(weaker), list(unmatched)
            entries = [*leading, *weaker, *unmatched]
            # Room is reserved for the first line of each confirmed fact, and for all lines of the other leading notes.
            required = set({entry.path: entry for entry in reversed(entries) if entry.path in confirmed}.values())
            required |= {entry for entry in leading if entry.path not in confirmed}
            if (complete := space.take_all(entries, required)) is not None:
                return complete
        space = space.after([_left_out(len(confirmed), can_recall)]) if confirmed else space
        kept = space.take(chain(leading, weaker, map(BriefEntry.shortened, unmatched)))
        missing = confirmed - self.unshowable - {entry.path for entry in kept}
        return [*kept, _left_out(len(missing), can_recall)] if missing else kept

    def procedures(self, journal: Journal, agent: Agent) -> Iterator[BriefEntry]:
        offered = skills.offered(self.memory, agent.skills)
        if not offered:
            return
        merged, rejected = skills.records(journal)
        relevant = map(skills.name_of, self.memory.index.matching(self.task, ["skill"], len(offered)))
        worked = [name for name in dict.fromkeys([*relevant, *offered]) if name in offered and merged.get(name)]
        for name in worked[: _MAX_ENTRIES["procedures"]]:
            record = f"merged {merged[name]}, rejected {rejected.get(name, 0)}"
            yield BriefEntry(offered[name].path, f"{name} ({record}): {skills.description_of(offered[name])[:200]}")

    def episodes(self, journal: Journal, agent: str, ticket: str, given: Sequence[RuleNote]) -> Iterator[BriefEntry]:
        """Rejections, and the agent's own notes and runs. A run that went well on another ticket teaches nothing."""
        yield from self._rejections([key(rule.source.text) for rule in given])
        telling = (
            episode
            for episode in self._latest_episodes(agent, _EPISODES_READ)
            if episode.detail("ticket") == ticket or not episodes.went_well(episode)
        )
        for episode in filter(self.memory.may_show, islice(telling, _MAX_ENTRIES["episodes"])):
            text = f"observed: {episodes.part(episode, episodes.OBSERVED)[:220]}"
            said = episodes.part(episode, episodes.SAID)
            # An agent may have repeated its brief or its proposals, so its words are shown only while those notes hold.
            sources = relied_on(journal, episode.detail("ticket"), episode.detail("run"), proposals=True)
            if said and not self.misstates(episode, said) and self.memory.still_hold(sources):
                text += f" | said, unchecked: {said[:200]}"
            yield BriefEntry(episode.path, text)

    def _rejections(self, rules: Sequence[str]) -> Iterator[BriefEntry]:
        """The operator's rejections that match the task, and then the latest, unless the reason is one of `rules`."""
        latest = self._latest_episodes("operator", 2)
        if not latest:
            return
        matches = self.memory.index.matching(self.task, ["episode"], 200)
        relevant = [episode for episode in matches if episode.state == "operator"]
        by_path = {episode.path: episode for episode in [*relevant[:3], *latest]}
        for episode in islice(by_path.values(), _MAX_ENTRIES["rejections"]):
            reason = episodes.part(episode, episodes.REJECTED_FOR)
            text = f"{episode.title} ({episode.detail('ticket')}). The operator's reason: {reason}"
            if key(reason) not in rules and self.memory.may_show(episode) and not self.misstates(episode, text):
                yield BriefEntry(episode.path, text)

    def _latest_episodes(self, agent: str, limit: int) -> list[Source]:
        return self.memory.index.where("kind = 'episode' AND state = ?", agent, limit=limit, order="path DESC")

    def _leading(self, ticket: Ticket, best: list[Source]) -> Iterator[tuple[Source, int]]:
        """The notes that matter most, in that order, each with the number of passages to quote from it."""
        linked = [
            *self.memory.decisions.chain(ticket.card.decision),
            *self._linked(links_in(ticket.note.source, ticket.card.path)),
        ]
        yield from ((note, _PASSAGES_PER_LINKED_NOTE) for note in linked)
        yield from _with_passage_counts(best)
        # Links are followed only from notes that a person has written or confirmed.
        trusted = [note for note in [*linked, *best[:_FOLLOWED_HITS]] if note.vouched and self.memory.may_show(note)]
        yield from ((note, 1) for origin in trusted for note in self._linked(origin.links[:10]) if note.kind in RANKS)
        # Law and rules bind every ticket within their paths, whether or not it uses their words.
        standing = covering(rule_notes(self.memory), ticket.card.files)[: _MAX_ENTRIES["standing"]]
        yield from ((rule.source, 1) for rule in standing)

    def _newest(self, paths: set[str]) -> Iterator[tuple[Source, int]]:
        """As many of these facts as a brief could hold, from the highest id down."""

        def id_order(path: str) -> tuple[int, str]:
            return len(path), path

        newest = self.memory.index.at(sorted(paths, key=id_order)[-MAX_LINES:])
        yield from ((note, 1) for note in sorted(newest, key=lambda note: id_order(note.path), reverse=True))

    def _linked(self, names: Iterable[str]) -> list[Source]:
        return [note for note in map(self.memory.index.named, islice(names, MAX_LINES)) if note]


def _with_passage_counts(hits: list[Source]) -> list[tuple[Source, int]]:
    return [(note, 2 if number < _FOLLOWED_HITS else 1) for number, note in enumerate(hits)]


def _left_out(count: int, can_recall: bool) -> BriefEntry:
    text = f"{count} more confirmed {'fact does' if count == 1 else 'facts do'} not fit here."
    advice = f" Use `{RECALL_TOOL}` to search for them." if can_recall else ""
    return BriefEntry("facts/", text + advice, UNBINDING + 1, asserts=False)
