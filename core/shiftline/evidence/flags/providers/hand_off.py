"""Flags for what the developer was told when it handed in its work, and did not put right."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    if subject.rejected_as:
        yield Flag(name="resubmitted", text=f"you rejected this same change as {subject.rejected_as}")
    for path in subject.left_out:
        yield Flag(name="ignored-file", text=f"the change needs {path}, which git ignores, so it is left out")
