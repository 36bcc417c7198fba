"""The vault's knowledge at one moment: which notes hold, which disagree, and which are withheld from models."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from shiftline.memory.decisions import DecisionNotes
from shiftline.memory.index import Index
from shiftline.memory.sources import RANKS, UNBINDING, Source, kind_of, subject_key, value_key
from shiftline.vault.store import Vault

# The entry in a note's `overruled` list that means its text was overruled, and not one of its claims.
PROSE = "text"


@dataclass(frozen=True)
class NoteClaim:
    subject: str
    value: str
    rank: int
    source: Source

    @property
    def overruled(self) -> bool:
        return subject_key(self.subject) in map(subject_key, self.source.lists.get("overruled", []))

    def agrees(self, other: "NoteClaim") -> bool:
        return value_key(self.subject, self.value) == value_key(other.subject, other.value)


@dataclass(frozen=True)
class Contradiction:
    """`claims` are in order of rank. There is no `winner` if the highest-ranking claims disagree."""

    subject: str
    claims: list[NoteClaim]
    winner: NoteClaim | None

    @property
    def losers(self) -> list[NoteClaim]:
        return [claim for claim in self.claims if not (self.winner and claim.agrees(self.winner))]

    @property
    def losing_paths(self) -> list[str]:
        return [claim.source.path for claim in self.losers]

    @property
    def open(self) -> bool:
        """Whether the operator has to decide it. Proposals that only disagree with each other are decided as facts."""
        return self.claims[0].rank < UNBINDING and not all(claim.overruled for claim in self.losers)


class Memory:
    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def decisions(self) -> DecisionNotes:
        return DecisionNotes(self.index.where("kind = 'decision'"))

    @cached_property
    def lapsed(self) -> dict[str, str]:
        """The notes that have expired or been superseded, archived or not, each with the reason."""
        expired = self.index.where("expires != '' AND expires < ?", date.today().isoformat())
        reasons = {note.path: f"it expired on {note.expires}" for note in expired if note.fades}
        for note in self.index.where("supersession AND problem IS NULL"):
            if note.fades and "superseded_by" in note.lists:
                reasons[note.path] = f"it is superseded by {note.lists['superseded_by'][0]}"
            for old in filter(None, map(self.index.named, note.lists.get("supersedes", []))):
                if old.fades and old.path != note.path and note.rank <= min(old.rank, RANKS["draft"]) and not note.over:
                    reasons[old.path] = f"it is superseded by {note.path}"
        return reasons

    @cached_property
    def contradictions(self) -> list[Contradiction]:
        found = []
        for subject in self.index.contested():
            claims = self.claims_on(subject)
            if any(not claim.agrees(claims[0]) for claim in claims):
                standing = [claim for claim in claims if not claim.overruled]
                top = [claim for claim in standing if claim.rank == standing[0].rank]
                agreed = top and all(claim.agrees(top[0]) for claim in top)
                found.append(Contradiction(claims[0].subject, claims, top[0] if agreed else None))
        return sorted(found, key=lambda contradiction: contradiction.claims[0].rank)

    @cached_property
    def withheld(self) -> set[str]:
        """The paths of the notes whose text no model may see."""
        paths = {path for contradiction in self.contradictions for path in contradiction.losing_paths}
        for note in self.index.where("overruled"):
            claimed = {PROSE, *map(subject_key, note.claims)}
            if claimed & set(map(subject_key, note.lists["overruled"])) and not self._is_corrected(note):
                paths.add(note.path)
        return paths

    def claims_on(self, subject: str) -> list[NoteClaim]:
        claims = []
        for note in map(self.current, self.index.claiming(subject)):
            if note.kind == "decision" and note.state and subject_key(f"{note.id}.status") == subject_key(subject):
                claims.append(NoteClaim(f"{note.id}.status", note.state, RANKS["decision"], note))
            if self.counts(note):
                for name, value in note.claims.items():
                    if subject_key(name) == subject_key(subject):
                        claims.append(NoteClaim(name, value, note.rank, note))
        return sorted(claims, key=lambda claim: (claim.rank, claim.source.path))

    def current(self, source: Source) -> Source:
        """The source, with a decision's state corrected if another decision supersedes it."""
        return (self.decisions.find(source.path) or source) if source.kind == "decision" else source

    def counts(self, source: Source) -> bool:
        """Whether a note is readable and still in force."""
        if source.problem or source.kind in ("archive", "skill draft"):
            return False
        return not (self.current(source).over or source.path in self.lapsed)

    def may_show(self, source: Source) -> bool:
        return self.counts(source) and source.path not in self.withheld

    def still_hold(self, paths: Iterable[str]) -> bool:
        """Whether every one of these notes could still be given to a model. Episodes are ignored."""
        wanted = {path for path in paths if kind_of(path) != "episode"}
        return sum(map(self.may_show, self.index.at(wanted))) == len(wanted)

    def problems(self) -> list[str]:
        unreadable = self.index.column("problem", "problem IS NOT NULL AND kind NOT IN ('note', 'ticket', 'archive')")
        return [*sorted(unreadable), *self.decisions.problems()]

    def _is_corrected(self, source: Source) -> bool:
        """Whether each of a note's overruled claims now agrees with a claim that was not overruled."""
        for subject in source.lists["overruled"]:
            claims = self.claims_on(subject)
            own = [claim for claim in claims if claim.source.path == source.path]
            standing = [claim for claim in claims if not claim.overruled]
            if subject == PROSE or not all(standing and claim.agrees(standing[0]) for claim in own):
                return False
        return True


@contextmanager
def recall(vault: Vault, *, board_is_fresh: bool = False) -> Iterator[Memory]:
    with closing(Index(vault, board_is_fresh=board_is_fresh)) as index:
        yield Memory(index)


def decisions_in(vault: Vault) -> DecisionNotes:
    with closing(Index(vault, "decisions")) as index:
        return Memory(index).decisions


def barred(vault: Vault, decision: str | None) -> str | None:
    """Why work under a decision may not run, or None if it may."""
    return decisions_in(vault).bars(decision) if decision else None
