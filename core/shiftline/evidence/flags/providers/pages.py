"""Flags for a page that failed in the browser, and for a change that could not be opened there."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    browsing = subject.results.browsing if subject.results else None
    if not browsing:
        return
    if browsing.problem:
        yield Flag(name="page-failed" if browsing.stops_the_product else "not-opened", text=browsing.problem)
    for page in browsing.pages:
        for fault in filter(None, [*page.errors, page.failed_step]):
            yield Flag(name="page-failed", text=f"{page.place}: {fault}")
