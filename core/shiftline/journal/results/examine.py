"""Whether a change's tests fail without it, and whether the checks notice each of its hunks."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from shiftline.amounts import count
from shiftline.journal.evidence import ChangeKind, CheckResult, Flag, Mark, Proof, failures
from shiftline.journal.results.base import StageFinished, Statement
from shiftline.journal.results.check import flaky_flag
from shiftline.rows import FAILED, PASSED, UNKNOWN, CardRow, Span

NOT_TRIED = "it could not be tried against the base"
NEEDS_EYES = "a hunk needs your eyes"
_MOST_TESTS = 6
_ON_BASE = {"red": FAILED, "green": ("✓", "dim"), "untried": UNKNOWN}


class Examined(StageFinished, name="Examined"):
    """Without `needs_proof`, the change's kinds have no failing test, and only its criteria ran on the base.

    With `needed_network`, nothing ran there, since set-up could not be repeated offline. `shown_above` are the broken
    tests that the trial of a migration has reported already.
    """

    proof: Proof
    marks: list[Mark]
    flaky: list[str] = []
    needs_proof: bool = True
    needed_network: bool = False
    shown_above: list[str] = []

    def rows(self) -> Iterator[CardRow]:
        proof = self.proof
        yield CardRow("Proof", [_verdict(proof)] if self.needs_proof and not self.needed_network else [])
        yield CardRow("Look closely", [[(warning, "yellow")] for warning in _warnings(self.marks)])
        old_tests = [*(f"✗ {name}" for name in proof.broken), *(f"? {name} no longer runs" for name in proof.missing)]
        asked = [[(f"{edit}, a value that your ticket gives", "")] for edit in proof.asked_values]
        yield CardRow("Old tests", [*([(line, "yellow")] for line in old_tests), *asked])

    def before_and_after(self, checks: list[CheckResult]) -> Iterator[list[Span]]:
        """The result of each criterion and changed test, first on the base and then on the change."""
        proof = self.proof
        on_base = {result.command: "green" if result.passed else "red" for result in proof.on_base}
        for check in checks:
            if check.criterion:
                yield _transition(on_base.get(check.command, "untried"), check.name)
                yield [(f"    {check.command}", "dim")]
        for path, colour in list(proof.tests.items())[:_MOST_TESTS]:
            yield _transition(colour, path)
        if more := list(proof.tests.values())[_MOST_TESTS:]:
            yield [(f"    and {count(len(more), 'more test file')}, {more.count('red')} failing on the base", "dim")]
        if "red" not in proof.tests.values():
            for result in proof.on_base:
                if not (result.passed or result.criterion):
                    yield _transition("red", f"check {result.name}")
        if proof.base_tests:
            mark, outcome = (FAILED, "fail") if failures(proof.base_tests) else (PASSED, "still pass")
            edited = ", with your ticket's new values" if proof.asked_values else ""
            yield [mark, (f" the tests from before the change {outcome}{edited}", "")]
            if proof.base_tests_in_part:
                yield [("    those that do not run the reworked code last ran before the rework", "dim")]

    def flags(self) -> Iterator[Flag]:
        proof = self.proof
        yield from map(flaky_flag, self.flaky)
        if self.needs_proof and not proof.proven:
            text = "no criterion or changed test fails without the change"
            if proof.by_chance:
                text = f"without the change, {proof.by_chance[0]} fails only some of the time"
            yield Flag(name="unproven", text=NOT_TRIED if self.needed_network else text)
        broken = (name for name in proof.broken if name not in self.shown_above)
        yield from (Flag(name="tests-weakened", text=f"the base's {name} fails") for name in broken)
        yield from (Flag(name="tests-weakened", text=f"the base's {name} no longer runs") for name in proof.missing)
        if not proof.broken and (failed := failures(proof.base_tests)):
            yield Flag(name="tests-weakened", text=f"with the base's own tests, {failed}")

    def obstacles(self) -> Iterator[str]:
        if self.needs_proof and not self.proof.proven:
            yield "it is not proven"
        if self.needed_network:
            yield NOT_TRIED
        if self.proof.report_lost:
            yield "its checks reported no tests"
        if any(mark.needs_eyes for mark in self.marks):
            yield NEEDS_EYES
        if any(mark.role == "generated" and not mark.regenerated for mark in self.marks):
            yield "nothing shows that a tool wrote a generated file"
        if any(mark.undone == "untried" for mark in self.marks):
            yield "a hunk was not tried"

    def covers(self) -> list[ChangeKind]:
        return ["behavior"] if self.needs_proof else []

    def gaps(self) -> Iterator[Statement]:
        if self.needed_network:
            yield "That the old tests still pass", "set-up cannot be repeated offline"
        if self.proof.unreported and self.needs_proof:
            yield "Which tests ran", self.proof.unreported

    def json_fields(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"proof", "marks"})


def _verdict(proof: Proof) -> list[Span]:
    if not proof.proven:
        return [("! no check or criterion fails without the change", "yellow")]
    if proof.by_search_alone:
        return [("! only a text search fails without the change", "yellow")]
    if not proof.by_test:
        return [("! a command fails without the change, but no test does", "yellow")]
    line = [PASSED, (" a test fails before, passes after", "")]
    if names := list(dict.fromkeys(name for names in proof.failing.values() for name in names)):
        more = f" and {len(names) - 1} more" if names[1:] else ""
        line.append((f": {names[0].partition('::')[2] or names[0]}{more}", "dim"))
    return line


def _warnings(marks: list[Mark]) -> list[str]:
    undone = Counter(mark.undone for mark in marks)
    hunks = {
        "that no check depends on": undone["unnoticed"],
        "that no check can vouch for": sum(1 for mark in marks if mark.doubts and mark.undone != "unnoticed"),
        "not tried in the time allowed": undone["untried"],
    }
    return [f"{count(number, 'hunk')} {description}" for description, number in hunks.items() if number]


def _transition(on_base: str, name: str) -> list[Span]:
    return [_ON_BASE[on_base], ("→", "dim"), PASSED, (f" {name}", "")]
