"""What the journal records of where its vault came from, which product it works on, and its names in that product."""

from pathlib import Path

from shiftline.journal.events import Event
from shiftline.journal.record import Record
from shiftline.journal.store import Journal


class ProductSet(Event, name="ProductSet"):
    """The repository and the base branch that the line works on from here on.

    `upstream` is the address that a local repository was cloned from. `accepted` is the tip of its base when the
    operator said that it is the same repository as before. `stamp` tells a local repository from another that is
    put in its place.
    """

    repo: str
    base: str
    upstream: str = ""
    accepted: str = ""
    stamp: str = ""


class BranchNamed(Event, name="BranchNamed"):
    """The ticket's branch in the product has this name, since the usual one was taken."""

    branch: str


class IdsReserved(Event, name="IdsReserved"):
    """The product holds work on tickets up to `highest`, which this journal does not know."""

    highest: str


class Origin(Record):
    """Where this journal's file came from. That describes the file, so it is not an event.

    `original` is the vault that it was copied from, and `copied_at` the number of its last event then. `earlier_id` is
    its id in a backup. It is `behind` until it has been compared with the product, and has `lost_state` if it came
    without its state folder.
    """

    original: str = ""
    copied_at: int = 0
    earlier_id: str = ""
    behind: bool = False
    lost_state: bool = False

    @classmethod
    def of(cls, journal: Journal) -> "Origin":
        return cls.model_validate_json(journal.meta("origin") or "{}")

    def save(self, journal: Journal) -> None:
        journal.set_meta("origin", self.model_dump_json())

    @property
    def inherited(self) -> int:
        """The number of the last event that was copied from the original vault, or 0 if that vault is gone."""
        return self.copied_at if self.original and Path(self.original).is_dir() else 0


def first_bases(journal: Journal, count: int) -> list[str]:
    """The commit that each of the latest tickets began on, newest first."""
    sql = "SELECT base, min(seq) AS first FROM runs WHERE base != '' GROUP BY ticket ORDER BY first DESC LIMIT ?"
    return [row[0] for row in journal.query(sql, count)]


def has_run_on_product(journal: Journal) -> bool:
    return bool(journal.query("SELECT 1 FROM runs WHERE base != '' LIMIT 1"))


def used_ids(journal: Journal) -> list[str]:
    """The ids that a new ticket must be numbered above."""
    known = [row[0] for row in journal.query("SELECT ticket FROM lanes")]
    return known + [reserved.highest for reserved in journal.events(IdsReserved)]
