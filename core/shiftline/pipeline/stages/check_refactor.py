"""Summing up the evidence for a refactor. The stages before it ran the tester's inputs, the old tests and the pages."""

from collections.abc import Iterator

from shiftline.amounts import count, first_few
from shiftline.evidence.refactors.parts import RefactorParts
from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind, Coverage
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.independent_tests import Tested
from shiftline.journal.results.measure_coverage import Measured
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage
from shiftline.rows import FAILED, PASSED, UNKNOWN, CardRow, Span


class RefactorChecked(StageFinished, name="RefactorChecked"):
    """`coverage` is that of the base's own tests. `same_outputs` counts the tester's inputs that printed the same."""

    parts: RefactorParts
    coverage: Coverage
    had_tester: bool
    same_outputs: int
    changed_pages: list[str]

    def covers(self) -> list[ChangeKind]:
        return ["refactor"]

    def rows(self) -> Iterator[CardRow]:
        yield CardRow("Refactor", [[mark, (f" {text}", "")] for mark, text in self._findings()])

    def obstacles(self) -> Iterator[str]:
        yield from self.parts.obstacles()
        if self.parts.rewritten and not self.same_outputs:
            yield "no input shows that its outputs are the same"
        if self.coverage.unmeasured:
            yield "the old tests are not known to run its changed lines"
        if self.changed_pages:
            yield "it is a refactor, and a page is not the same"

    def _findings(self) -> Iterator[tuple[Span, str]]:
        parts, coverage = self.parts, self.coverage
        if parts.formatted:
            yield PASSED, f"only formatting in {count(len(parts.formatted), 'file')}: the syntax tree is the same"
        if parts.edited_tests:
            yield FAILED, f"it changes old tests: {first_few(parts.edited_tests)}"
        elif coverage.uncovered or coverage.unmeasured:
            yield UNKNOWN, "the old tests are untouched and pass, but were not seen to run every changed line"
        elif parts.rewritten:
            yield PASSED, "the old tests are untouched, pass, and run every new statement"
        if parts.rewritten and not self.had_tester:
            yield UNKNOWN, "its outputs were not compared, since the vault has no tester"
        if self.changed_pages:
            yield FAILED, f"not the same as before: {first_few(self.changed_pages)}"


class CheckRefactor(Stage):
    records = RefactorChecked
    kind = "refactor"

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        pages = progress.result(Browsed).pages
        return [
            RefactorChecked(
                ticket=job.id,
                commit=change.head,
                parts=job.refactor_parts(change),
                coverage=progress.result(Measured).coverage,
                had_tester=progress.result(Tested).had_tester,
                same_outputs=sum(result.state == "passed" for result in progress.result(Tested).results),
                changed_pages=list(dict.fromkeys(page.place for page in pages if page.state in ("changed", "new"))),
            )
        ]
