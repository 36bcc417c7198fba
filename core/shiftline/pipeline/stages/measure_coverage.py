"""Finding the changed lines that no test runs. They go back to the developer once."""

from shiftline.evidence.coverage.measuring import Measurement
from shiftline.evidence.coverage.test_map import TestMap
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.summary import line_ranges
from shiftline.journal.events import LINE, OPERATOR, Event, SentBack
from shiftline.journal.evidence import Coverage, Kinds
from shiftline.journal.results.check import Checked
from shiftline.journal.results.independent_tests import Tested
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.results.review import Reviewed
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.trees.installing import NeedsNetwork

_ADVICE = (
    "Add tests that run these lines and check what they do, or remove what the ticket does not need. If no test can "
    "reach them, hand in the work again and say why in the summary. The operator will read them first."
)


class MeasureCoverage(Stage):
    records = Measured
    settings = (*COMMAND_SETTINGS, "evidence")

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        tested = progress.result(Tested)
        change = job.change(progress)
        if "refactor" in job.kinds(change).names:
            return [Measured(ticket=job.id, commit=change.head, coverage=_by_old_tests(job, change, progress))]
        written = progress.history.tests
        passing = [result.test.check for result in tested.results if result.state == "passed"]
        files = written.files if written and passing else {}
        files = {path: text for path, text in files.items() if path not in tested.taken}
        fresh = job.fresh_trees(change.base)
        checked = progress.result(Checked)
        test_map = TestMap.of(job.trees.state, checked, with_criteria=True)
        coverage = Measurement(fresh, change, checked.results, files, passing, job.kinds(change), test_map).carry_out()
        # The operator's own commits are never sent back, nor is a change that has been reviewed already.
        sends_back = not (progress.history.sent_coverage or progress.built.by == OPERATOR or progress.find(Reviewed))
        if not (coverage.uncovered and sends_back):
            return [Measured(ticket=job.id, commit=change.head, coverage=coverage)]
        detail = "\n".join([*line_ranges(coverage.uncovered), "", _ADVICE])
        return [
            Measured(ticket=job.id, commit=change.head, coverage=coverage, sent_back=True),
            SentBack(ticket=job.id, by=LINE, headline="no test runs some changed lines", detail=detail, free=True),
        ]

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        reason = "set-up reads it, and cannot be repeated offline"
        coverage = Coverage(unmeasured=error.paths, reason=reason, failed=True)
        return [Measured(ticket=job.id, commit=progress.result(Checked).commit, coverage=coverage)]


def _by_old_tests(job: Job, change: Change, progress: Progress) -> Coverage:
    """The coverage of a refactor. Only the base's tests count, so there is nothing to send back to the developer."""
    git, roles, fresh = job.mirror.git, FileRoles(job.mirror, change.base), job.fresh_trees(change.base)
    tests = [path for file in read_change(git, change.base, change.head) for path in file.paths if roles.is_test(path)]
    head = fresh.commit_of(git.tree_with(change.head, *git.files_as_in(change.base, tests)), change.base)
    checks = [result for result in progress.result(Checked).results if not result.criterion]
    rewritten = Kinds(files={"refactor": job.refactor_parts(change).rewritten})
    test_map = TestMap() if tests else TestMap.of(job.trees.state, progress.result(Checked))
    return Measurement(fresh, Change(change.base, head), checks, {}, [], rewritten, test_map).carry_out()
