"""The evidence for a change to tests alone. One that never runs, or fails by chance, goes back to the developer."""

from collections.abc import Iterator

from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.proof.added_tests import AddedTests, AdditionTrial
from shiftline.evidence.proof.trials import Trials
from shiftline.evidence.tests.additions import obstacles_in_tests
from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind, Flag
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.check import Checked
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage, with_faults_sent_back
from shiftline.repo.diff import read_change
from shiftline.rows import FAILED, PASSED, CardRow

_MOST_NAMES = 3


class AddedTestsTried(StageFinished, name="AddedTestsTried"):
    """`edits` say how the change is more than an addition."""

    tests: AddedTests
    edits: list[str]

    @property
    def faults(self) -> list[str]:
        unrun = [f"no check runs {name}" for name in self.tests.unrun]
        return [*unrun, *(f"{name} fails some of the time" for name in self.tests.unsteady)]

    def covers(self) -> list[ChangeKind]:
        return ["tests"]

    def rows(self) -> Iterator[CardRow]:
        lines = [[FAILED, (f" {fault}", "")] for fault in self.faults[: 2 * _MOST_NAMES]]
        if (ran := self.tests.ran) and not lines:
            more = f" and {len(ran) - _MOST_NAMES} more" if ran[_MOST_NAMES:] else ""
            names = f": {', '.join(ran[:_MOST_NAMES])}{more}"
            lines = [[PASSED, (f" your checks run them, and passed {self.tests.runs} times", ""), (names, "dim")]]
        yield CardRow("Tests", [*lines, *([(f"! {edit}", "yellow")] for edit in self.edits[:_MOST_NAMES])])

    def flags(self) -> Iterator[Flag]:
        return (Flag(name="flaky", text=f"{name} both passed and failed") for name in self.tests.unsteady)

    def obstacles(self) -> list[str]:
        return [*self.faults, *self.edits]


class TryAddedTests(Stage):
    records = AddedTestsTried
    kind = "tests"
    settings = (*COMMAND_SETTINGS, "evidence")

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        roles = FileRoles(job.mirror, change.base)
        files = [file for file in read_change(job.mirror.git, change.base, change.head) if roles.is_test(file.path)]
        earlier = job.journal.latest(AddedTestsTried, job.id)
        if earlier and earlier.commit == change.head and earlier.tests.unsteady:
            # A luckier run of the same commit would clear nothing.
            return [earlier]
        trials = Trials(job.fresh_trees(change.base), change.base, change.head, progress.result(Checked).results)
        tests = AdditionTrial(trials, files).carry_out()
        edits = list(obstacles_in_tests(files, roles))
        result = AddedTestsTried(ticket=job.id, commit=change.head, tests=tests, edits=edits)
        return with_faults_sent_back(job, progress, result, "a new test never runs, or is flaky", result.faults)
