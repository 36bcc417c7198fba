"""Flags for checks that both passed and failed on one commit."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    if results := subject.results:
        for name in dict.fromkeys([*results.checked.flaky, *results.examined.flaky]):
            yield Flag(name="flaky", text=f"`{name}` both passed and failed on this commit")
