"""The vault's knowledge at one moment: which sources hold, which disagree, and which are kept from every model."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from shiftline.memory.decisions import Decisions
from shiftline.memory.index import Index
from shiftline.memory.sources import RANKS, UNBINDING, Source, kind_of, subject_key, value_key
from shiftline.vault.store import Vault

# What stands in a note's `overruled` where it was its prose that lost, and not a claim.
PROSE = "text"


@dataclass(frozen=True)
class Claim:
    subject: str
    value: str
    rank: int
    source: Source

    @property
    def overruled(self) -> bool:
        return subject_key(self.subject) in map(subject_key, self.source.lists.get("overruled", []))

    def agrees(self, other: "Claim") -> bool:
        return value_key(self.subject, self.value) == value_key(other.subject, other.value)


@dataclass(frozen=True)
class Contradiction:
    """`claims` are in order of rank. With no `winner`, the highest are equals."""

    subject: str
    claims: list[Claim]
    winner: Claim | None

    @property
    def losers(self) -> list[Claim]:
        return [claim for claim in self.claims if not (self.winner and claim.agrees(self.winner))]

    @property
    def losing_paths(self) -> list[str]:
        return [claim.source.path for claim in self.losers]

    @property
    def open(self) -> bool:
        """It waits for the operator. Proposals that only disagree with each other are decided as facts."""
        return self.claims[0].rank < UNBINDING and not all(claim.overruled for claim in self.losers)


class Memory:
    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.index.where("kind = 'decision'"))

    @cached_property
    def lapsed(self) -> dict[str, str]:
        """Why each note that has expired or been superseded no longer counts, archived yet or not."""
        expired = self.index.where("expires != '' AND expires < ?", date.today().isoformat())
        reasons = {one.path: f"it expired on {one.expires}" for one in expired if one.fades}
        for one in self.index.where("supersession AND problem IS NULL"):
            if one.fades and "superseded_by" in one.lists:
                reasons[one.path] = f"it is superseded by {one.lists['superseded_by'][0]}"
            for old in filter(None, map(self.index.named, one.lists.get("supersedes", []))):
                if old.fades and old.path != one.path and one.rank <= min(old.rank, RANKS["draft"]) and not one.over:
                    reasons[old.path] = f"it is superseded by {one.path}"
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
        return sorted(found, key=lambda one: one.claims[0].rank)

    @cached_property
    def withheld(self) -> set[str]:
        """The notes whose text no model may see."""
        lost = {path for one in self.contradictions for path in one.losing_paths}
        for one in self.index.where("overruled"):
            claimed = {PROSE, *map(subject_key, one.claims)}
            if claimed & set(map(subject_key, one.lists["overruled"])) and not self._mended(one):
                lost.add(one.path)
        return lost

    def claims_on(self, subject: str) -> list[Claim]:
        claims = []
        for one in map(self.current, self.index.claiming(subject)):
            if one.kind == "decision" and one.state and subject_key(f"{one.id}.status") == subject_key(subject):
                claims.append(Claim(f"{one.id}.status", one.state, RANKS["decision"], one))
            if self.counts(one):
                own = (pair for pair in one.claims.items() if subject_key(pair[0]) == subject_key(subject))
                claims += [Claim(name, value, one.rank, one) for name, value in own]
        return sorted(claims, key=lambda claim: (claim.rank, claim.source.path))

    def current(self, source: Source) -> Source:
        return (self.decisions.find(source.path) or source) if source.kind == "decision" else source

    def counts(self, source: Source) -> bool:
        if source.problem or source.kind in ("archive", "skill draft"):
            return False
        return not (self.current(source).over or source.path in self.lapsed)

    def may_show(self, source: Source) -> bool:
        return self.counts(source) and source.path not in self.withheld

    def still_hold(self, paths: Iterable[str]) -> bool:
        """Whether all that a brief was made of could be given to a model today."""
        wanted = {path for path in paths if kind_of(path) != "episode"}
        return sum(map(self.may_show, self.index.at(wanted))) == len(wanted)

    def problems(self) -> list[str]:
        unreadable = self.index.column("problem", "problem IS NOT NULL AND kind NOT IN ('note', 'ticket', 'archive')")
        return [*sorted(unreadable), *self.decisions.problems()]

    def _mended(self, source: Source) -> bool:
        """Whether each claim that was overruled now agrees with one that stands."""
        for subject in source.lists["overruled"]:
            claims = self.claims_on(subject)
            own = [claim for claim in claims if claim.source.path == source.path]
            standing = [claim for claim in claims if not claim.overruled]
            if subject == PROSE or not all(standing and claim.agrees(standing[0]) for claim in own):
                return False
        return True


@contextmanager
def recall(vault: Vault) -> Iterator[Memory]:
    with closing(Index(vault)) as index:
        yield Memory(index)


def decisions_in(vault: Vault) -> Decisions:
    with closing(Index(vault, "decisions")) as index:
        return Memory(index).decisions


def barred(vault: Vault, decision: str | None) -> str | None:
    """Why work under a decision may not run, if it may not."""
    return decisions_in(vault).bars(decision) if decision else None
