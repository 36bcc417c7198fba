"""The flag for a change that no reviewer has judged."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    if subject.results and subject.results.reviewed.verdict == "unreviewed":
        yield Flag(name="unreviewed", text="the reviewer gave no valid review")
