"""Flags for keys and passwords that a change adds."""

from collections.abc import Iterator
from itertools import islice

from shiftline.evidence.flags.secret_patterns import added_secrets
from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag

_MAX_PER_FILE = 20


def flags(subject: Subject) -> Iterator[Flag]:
    for file in subject.files:
        for line, kind in islice(added_secrets(file), _MAX_PER_FILE):
            yield Flag(name="secret", text=f"looks like a {kind}", path=file.path, line=line or None)
