"""Flags for a change to the schema, access, dependencies or checks, and for a deletion."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.evidence.kinds.touches import touched
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    for file in subject.files:
        yield from touched(file, subject.roles.of(file), subject.around)
