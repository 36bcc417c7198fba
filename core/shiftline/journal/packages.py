"""The packages that a change adds, updates or removes, as requests store and show them."""

import re
from collections.abc import Sequence

from pydantic import ConfigDict

from shiftline.amounts import count
from shiftline.journal.events import RequestOpened
from shiftline.journal.record import Record
from shiftline.rows import CardRow, Span

_MOST_NAMED = 3


class PackageChange(Record):
    """A package in the lock file at `path`. `old` is None for a new package, and `new` for one that is removed."""

    path: str
    name: str
    old: str | None = None
    new: str | None = None
    indirect: bool = False
    days_old: int | None = None
    # Why a rule may not cover it. It follows the package's name and versions in a sentence.
    doubt: str = ""

    def __str__(self) -> str:
        versions = dict.fromkeys(version for version in (self.old, self.new) if version)
        return f"{self.name} {' → '.join(versions)}".strip()

    @property
    def verb(self) -> str:
        return "add" if self.old is None else "remove" if self.new is None else "update"


class PackageReport(Record):
    """What differs between two commits' packages. `doubts` are the reasons against a rule that no one package has."""

    changes: list[PackageChange] = []
    doubts: list[str] = []

    def obstacles(self) -> list[str]:
        own = (f"{change} {change.doubt}" for change in self.changes if change.doubt)
        return list(dict.fromkeys([*own, *self.doubts]))

    def with_doubt(self, doubt: str) -> "PackageReport":
        return PackageReport(changes=self.changes, doubts=[*self.doubts, doubt])

    def row(self) -> CardRow:
        several_files = len({change.path for change in self.changes}) > 1
        lines: list[list[Span]] = []
        for change in self.changes:
            age = "" if change.days_old is None or change.doubt else f"{count(change.days_old, 'day')} old"
            remark = ", ".join(filter(None, ["indirect" * change.indirect, age, change.path * several_files]))
            doubt = re.sub(r"^is ", "", change.doubt)
            line = [(str(change), "" if change.indirect else "bold"), (f" ({remark})" if remark else "", "dim")]
            lines.append([*line, (f": {doubt}" if doubt else "", "yellow")])
        return CardRow("Packages", [*lines, *([(f"? {doubt}", "yellow")] for doubt in self.doubts)])


class Resolution(Record):
    """What an install would change. `commit` has the resolved lock files, and is empty if they are not known yet.

    `paths` are the changed files. `labels` and `source` are the ticket's.
    """

    commit: str = ""
    report: PackageReport
    paths: list[str] = []
    labels: list[str] = []
    source: str = ""


class InstallPayload(RequestOpened):
    """The part of a `dependency` request that a standing rule reads."""

    model_config = ConfigDict(extra="ignore")

    type_name: str = "dependency"
    kind: str = "dependency"
    resolution: Resolution | None = None


def headline(changes: Sequence[PackageChange]) -> str:
    """The changes in a few words, such as "Update django 5.2.7 → 5.2.8 and 2 more"."""
    named = ([change for change in changes if not change.indirect] or changes)[:_MOST_NAMED]
    verbs = dict.fromkeys(change.verb for change in named)
    text = "; ".join(f"{verb} {', '.join(str(one) for one in named if one.verb == verb)}" for verb in verbs)
    more = f" and {len(changes) - len(named)} more" if len(changes) > len(named) else ""
    return f"{text[:1].upper()}{text[1:]}{more}"
