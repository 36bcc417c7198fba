"""The base classes of the stages' results."""

from collections.abc import Iterable
from typing import Any

from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind, Claim, Flag
from shiftline.journal.record import Record
from shiftline.rows import CardRow

# A statement about a change, and how it is known.
Statement = tuple[str, str]


class StageResult(Record):
    """What one stage adds to a merge request. A subclass overrides the methods for which it has something to say."""

    def rows(self) -> Iterable[CardRow]:
        """Its rows on the card."""
        return ()

    def flags(self) -> Iterable[Flag]:
        """The flags that it raises. No rule merges a change that has a flag."""
        return ()

    def obstacles(self) -> Iterable[str]:
        """Its other reasons why no rule may merge the change. Each is read after "the rule leaves it to you:"."""
        return ()

    def covers(self) -> Iterable[ChangeKind]:
        """The kinds of change whose evidence this is. No rule merges a change with a kind that no result covers."""
        return ()

    def claims(self) -> Iterable[Claim]:
        """The claims about the product that it tested, for the rows `Verified` and `Not verified`."""
        return ()

    def gaps(self) -> Iterable[Statement]:
        """What it could not observe and why, for the row `Not verified`."""
        return ()

    def json_fields(self) -> dict[str, Any]:
        """Its fields in a request's `evidence`, as `--json` prints that."""
        return self.model_dump(mode="json", exclude={"ticket", "commit", "sent_back"})


class StageFinished(Event, StageResult):
    """An event that records a stage's result on a commit. The stage runs again for the next commit."""

    commit: str

    def __init_subclass__(cls, name: str) -> None:
        """`name` is required, since the journal finds a stage's results by it."""
        super().__init_subclass__(name)
