"""The evidence for added tests. One that never runs, or fails by chance, goes back to the developer."""

from collections.abc import Iterator

from shiftline.amounts import first_few
from shiftline.evidence.coverage.measuring import Measurement
from shiftline.evidence.coverage.new_assertions import new_assertions
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.proof.added_tests import AddedTests, AdditionTrial
from shiftline.evidence.proof.trials import Trials
from shiftline.evidence.tests.additions import obstacles_in_tests, tests_to_try
from shiftline.evidence.tests.selection import own_selection
from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind, Flag, Place
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.check import Checked
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage, with_faults_sent_back
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.rows import FAILED, PASSED, CardRow
from shiftline.trees.installing import NeedsNetwork

_MOST_NAMES = 3


class AddedTestsTried(StageFinished, name="AddedTestsTried"):
    """`edits` say why the change is not known to be a plain addition."""

    tests: AddedTests
    edits: list[str]

    @property
    def faults(self) -> list[str]:
        unrun = [f"no check runs {name}" for name in self.tests.unrun]
        unrun += [f"the assertion at {place.path}:{place.line} never runs" for place in self.tests.unreached]
        return [*unrun, *(f"{name} fails some of the time" for name in self.tests.unsteady)]

    def covers(self) -> list[ChangeKind]:
        return ["tests"]

    def rows(self) -> Iterator[CardRow]:
        lines = [[FAILED, (f" {fault}", "")] for fault in self.faults[: 2 * _MOST_NAMES]]
        if (ran := self.tests.ran) and not lines:
            names = f": {first_few(ran)}"
            lines = [[PASSED, (f" your checks run them, and passed {self.tests.runs} times", ""), (names, "dim")]]
        yield CardRow("Tests", [*lines, *([(f"! {edit}", "yellow")] for edit in self.edits[:_MOST_NAMES])])

    def flags(self) -> Iterator[Flag]:
        return (Flag(name="flaky", text=f"{name} both passed and failed") for name in self.tests.unsteady)

    def obstacles(self) -> list[str]:
        return [*self.faults, *self.edits]


class TryAddedTests(Stage):
    records = AddedTestsTried
    settings = (*COMMAND_SETTINGS, "evidence")

    def applies(self, job: Job, progress: Progress) -> bool:
        kinds = job.kinds(job.change(progress))
        return kinds.names == ["tests"] or ("tests" in kinds.files and bool(_files(job, progress)))

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        files, is_alone = _files(job, progress), job.kinds(change).names == ["tests"]
        earlier = job.journal.latest(AddedTestsTried, job.id)
        if earlier and earlier.commit == change.head and earlier.tests.unsteady:
            # A luckier run of the same commit would clear nothing.
            return [earlier]
        trials = Trials(job.fresh_trees(change.base), change.base, change.head, progress.result(Checked).results)
        tests = AdditionTrial(trials, files).carry_out()
        if tests.ran and not (tests.unrun or tests.unsteady):
            tests = tests.model_copy(update={"unreached": _unreached_assertions(job, change, trials, files)})
        edits = list(obstacles_in_tests(files, FileRoles(job.mirror, change.base))) if is_alone else []
        result = AddedTestsTried(ticket=job.id, commit=change.head, tests=tests, edits=edits)
        return with_faults_sent_back(job, progress, result, "a new test never runs, or is flaky", result.faults)

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        edits = ["its tests were not tried, since set-up reads them and cannot be repeated offline"]
        return [AddedTestsTried(ticket=job.id, commit=job.change(progress).head, tests=AddedTests(), edits=edits)]


def _unreached_assertions(job: Job, change: Change, trials: Trials, files: list[File]) -> list[Place]:
    measurement = Measurement(trials.fresh, change, trials.checks, {}, [], job.kinds(change))
    return measurement.lines_not_run([(file, new_assertions(file)) for file in files], own_selection(files))


def _files(job: Job, progress: Progress) -> list[File]:
    change = job.change(progress)
    files = read_change(job.mirror.git, change.base, change.head)
    return tests_to_try(files, FileRoles(job.mirror, change.base), job.kinds(change))
