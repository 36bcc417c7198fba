"""The flag for a ticket whose text the operator did not write."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    if subject.source:
        yield Flag(name="outside-source", text=f"the ticket's text came from {subject.source[:200]}")
