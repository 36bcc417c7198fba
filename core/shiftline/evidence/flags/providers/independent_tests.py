"""Flags for what the tester's tests showed, or for their absence."""

from collections.abc import Iterator

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    testing = subject.results.testing if subject.results else None
    if not testing:
        return
    if testing.problem:
        yield Flag(name="untested", text=testing.problem)
    elif all(result.state == "not run" for result in testing.results):
        yield Flag(name="untested", text="none of the tester's tests ran")
    for result in testing.results:
        if result.state == "failed":
            yield Flag(name="contested", text=result.test.claim)
        elif result.state == "flaky":
            yield Flag(name="flaky", text=f"the independent test of `{result.test.claim}` both passed and failed")
    for test in testing.caught:
        if not test.is_founded:
            text = f"the code was changed to pass `{test.claim}`, which is not in the ticket and not true of the base"
            yield Flag(name="unfounded-test", text=text)
