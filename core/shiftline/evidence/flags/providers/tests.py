"""Flags for tests that prove nothing, or that the change weakens."""

from collections.abc import Iterator

from shiftline.checks.running import failures
from shiftline.evidence.flags.subject import Subject
from shiftline.evidence.tests.weakening import doubts_about_tests
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    for doubt in doubts_about_tests(subject.files, subject.roles):
        if doubt.weakens:
            yield Flag(name="tests-weakened", text=doubt.text, path=doubt.file.path, line=doubt.hunk.line or None)
    if subject.results:
        proof = subject.results.examined.proof
        if not proof.proven:
            text = "no criterion or changed test fails without the change"
            if proof.by_chance:
                text = f"without the change, {proof.by_chance[0]} fails only some of the time"
            yield Flag(name="unproven", text=text)
        yield from (Flag(name="tests-weakened", text=f"the base's {name} fails") for name in proof.broken)
        yield from (Flag(name="tests-weakened", text=f"the base's {name} no longer runs") for name in proof.missing)
        if not proof.broken and (failed := failures(proof.base_tests)):
            yield Flag(name="tests-weakened", text=f"with the base's own tests, {failed}")
