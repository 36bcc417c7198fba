"""The evidence for a change to packages: each one's versions, and the checks on the old packages and on the new."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from shiftline.amounts import count
from shiftline.checks.commands import is_a_search, runs_no_code
from shiftline.checks.counting import count_tests
from shiftline.checks.running import run_checks
from shiftline.evidence.kinds.packages import (
    changes_packages,
    package_obstacles,
    package_report,
    short_of_ticket,
    steps_in,
)
from shiftline.evidence.packages.resolving import NotResolved, resolve
from shiftline.evidence.packages.vetting import vetted
from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind, CheckResult
from shiftline.journal.packages import PackageReport
from shiftline.journal.record import Record
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.check import Checked
from shiftline.merging.base_health import results_on_base
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage
from shiftline.pipeline.unapproved_setup import read_by_setup
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.requests.types.dependency import dependency_requests
from shiftline.rows import FAILED, PASSED, UNKNOWN, CardRow, Span
from shiftline.trees.dependencies import inherited_setup


class CheckOnOneSide(Record):
    """`tests` is how many it ran, if its output says."""

    name: str
    passed: bool
    tests: int | None = None


class PackagesCompared(StageFinished, name="PackagesCompared"):
    """`before` ran on the base with its own packages, and `after` on the change. Both opened `pages` pages.

    `not_installed` are the changed lock files that set-up did not install the change's packages from.
    """

    report: PackageReport
    before: list[CheckOnOneSide] = []
    after: list[CheckOnOneSide] = []
    pages: int | None = None
    has_suite: bool = True
    not_installed: list[str] = []

    def covers(self) -> list[ChangeKind]:
        return ["dependency"]

    def rows(self) -> Iterator[CardRow]:
        row = self.report.row()
        yield row if row.lines else CardRow(row.label, [[("no package changes", "dim")]])
        if self.not_installed:
            text = f" nothing ran on the new packages: set-up does not install from {', '.join(self.not_installed)}"
            yield CardRow("Ran on", [[UNKNOWN, (text, "")]])
        elif self.before or self.after:
            yield CardRow("Ran on", [self._side("old", self.before), self._side("new", self.after)])

    def obstacles(self) -> Iterator[str]:
        yield from self.report.obstacles()
        if not self.report.changes:
            return
        if self.not_installed:
            yield f"set-up does not install from {self.not_installed[0]}"
        if not self.has_suite:
            yield "no check runs a test on the new packages"
        if self.pages == 0:
            yield "no page was opened on the new packages"
        counted = {check.name: check.tests or 0 for check in self.after}
        for check in self.before:
            if check.tests and counted.get(check.name, 0) < check.tests:
                yield f"`{check.name}` runs fewer tests on the new packages"

    def json_fields(self) -> dict[str, Any]:
        fields = super().json_fields()
        return {"packages": fields.pop("report") | fields}

    def _side(self, side: str, checks: Sequence[CheckOnOneSide]) -> list[Span]:
        line: list[Span] = [(f"{side} packages:", "")]
        for check in checks:
            tests = "" if check.tests is None else f" ({count(check.tests, 'test')})"
            line += [("  ", ""), PASSED if check.passed else FAILED, (f" {check.name}{tests}", "")]
        return [*line, (f"  {count(self.pages, 'page')} opened" if self.pages else "", "")]


class ComparePackages(Stage):
    records = PackagesCompared
    kind = "dependency"

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        files = read_change(job.mirror.git, change.base, change.head)
        report = package_report(files)
        if not (report.changes or report.doubts):
            return [PackagesCompared(ticket=job.id, commit=change.head, report=report)]
        setup = job.setup_for(change.base)
        locks = [file.path for file in files if steps_in(file)]
        same = [path for path in locks if job.mirror.git.blob(setup, path) == job.mirror.git.blob(change.head, path)]
        installed = read_by_setup(job, setup, same)
        if locks == installed:
            report = _confirmed(job, change, files)
        for doubt in short_of_ticket(report.changes, job.operators_words()):
            report = report.with_doubt(doubt)
        after = [result for result in progress.result(Checked).results if not result.criterion]
        pages = [page for page in progress.result(Browsed).pages if page.state != "not compared"]
        return [
            PackagesCompared(
                ticket=job.id,
                commit=change.head,
                report=report,
                before=list(map(_summary, _checks_before(job, change))),
                after=list(map(_summary, after)),
                pages=len(pages) if job.config.browser else None,
                has_suite=any(map(_runs_tests, after)),
                not_installed=[path for path in locks if path not in installed],
            )
        ]


def _confirmed(job: Job, change: Change, files: Sequence[File]) -> PackageReport:
    """The report with the registry's word on each package. The lock files must also be as their tools leave them."""
    mirror = job.mirror
    approved, setup = inherited_setup(mirror, job.journal, change.base), job.setup_for(change.base)
    asked = (dependency.resolution for _, dependency in dependency_requests(job.journal, job.id))
    shown = next((resolution.report for resolution in asked if resolution and resolution.commit == setup), None)
    if shown and not shown.obstacles() and not package_obstacles(files) and approved == change.base:
        report = shown
    else:
        report = vetted(job.trees, approved, files, job.cancelled)
    if report.obstacles() or not report.changes:
        return report
    edited = [file.path for file in read_change(mirror.git, setup, change.head) if changes_packages(file)]
    if edited:
        return report.with_doubt(f"{edited[0]} was edited after its packages were installed")
    if shown:
        return report
    try:
        relocked = resolve(job.trees, approved, setup, job.cancelled)
    except NotResolved as error:
        return report.with_doubt(str(error))
    stale = [file.path for file in mirror.changes(setup, relocked)]
    return report.with_doubt(f"{stale[0]} is not what its tool makes of the manifest") if stale else report


def _checks_before(job: Job, change: Change) -> list[CheckResult]:
    setup = inherited_setup(job.mirror, job.journal, change.base)
    known = results_on_base(job.journal, job.trees, change.base, setup)
    return known or run_checks(job.trees, change.base, setup, [], job.raise_if_stopped, job.cancelled)


def _summary(result: CheckResult) -> CheckOnOneSide:
    found = count_tests(result.output)
    tests = found.number if found and not found.in_packages else None
    return CheckOnOneSide(name=result.name, passed=result.passed, tests=tests)


def _runs_tests(result: CheckResult) -> bool:
    """A check whose output does not say is taken to run tests if its name or command does."""
    if found := count_tests(result.output):
        return found.number > 0
    return bool(re.search("test|spec", f"{result.name} {result.command}")) and not (
        is_a_search(result.command) or runs_no_code(result.name)
    )
