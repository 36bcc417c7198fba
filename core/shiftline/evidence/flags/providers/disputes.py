"""The flag for criteria that were changed after the developer disputed them."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.events import OPERATOR
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    for change in subject.changed_criteria:
        who = "you" if change.by == OPERATOR else f"the {change.by}"
        yield Flag(name="criterion-changed", text=f"by {who}, after a dispute")
