"""What a vault's branches are called in the product, and which commits it has put on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from shiftline.journal.events import Built, Pushed
from shiftline.journal.identity import BranchNamed, Origin
from shiftline.journal.store import Journal

PREFIX = "shiftline/"


def branch_of(ticket: str) -> str:
    """A ticket's branch in the mirror and in its workspace. It has this name in the product too, if that is free."""
    return f"{PREFIX}{ticket}"


def names_for(ticket: str) -> Iterator[str]:
    """The names that a ticket's branch may take in the product, in the order in which they are tried."""
    yield branch_of(ticket)
    yield from (f"{PREFIX}{number}/{ticket}" for number in count(2))


@dataclass(frozen=True)
class BranchNames:
    """Each ticket's branch name and commits, from the `journal` if any. A copied vault inherits none of the commits."""

    journal: Journal | None = None

    def of(self, ticket: str) -> str:
        named = self.journal.latest(BranchNamed, ticket) if self.journal else None
        return named.branch if named else branch_of(ticket)

    def rename(self, ticket: str, branch: str) -> None:
        if self.journal:
            self.journal.append(BranchNamed(ticket=ticket, branch=branch))

    def pushed(self, ticket: str) -> list[str]:
        """The commits that this vault has pushed or handed over, oldest first."""
        return self._commits(Pushed, ticket)

    def built(self, ticket: str) -> list[str]:
        return self._commits(Built, ticket)

    def _commits(self, kind: type[Built | Pushed], ticket: str) -> list[str]:
        if not self.journal:
            return []
        entries = self.journal.entries([kind], ticket=ticket, after=Origin.of(self.journal).inherited)
        return [entry.event.commit for entry in entries if isinstance(entry.event, Built | Pushed)]
