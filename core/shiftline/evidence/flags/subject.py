"""What an evidence provider is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.touches import Surroundings
from shiftline.journal.events import Checked, Examined, Reviewed
from shiftline.journal.evidence import CriterionChange, Testing
from shiftline.journal.pages import Browsing
from shiftline.repo.diff import File


@dataclass(frozen=True)
class Results:
    """What the earlier stages recorded of a change."""

    checked: Checked
    examined: Examined
    reviewed: Reviewed
    testing: Testing | None = None
    browsing: Browsing | None = None


@dataclass(frozen=True)
class Subject:
    """A change. `scope` are the files that its ticket names, and `source` is where that ticket's text came from.

    `rejected_as` is an earlier request for the same change, and `left_out` are ignored files that the change needs.
    """

    files: list[File]
    roles: FileRoles
    around: Surroundings
    scope: Sequence[str] = ()
    source: str = ""
    results: Results | None = None
    changed_criteria: Sequence[CriterionChange] = ()
    ticket_text: str | None = None
    rejected_as: str = ""
    left_out: Sequence[str] = ()
