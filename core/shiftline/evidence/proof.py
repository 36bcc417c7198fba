"""Whether a change's tests show anything: they must fail without it, every time, and the base's must pass with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shiftline.evidence.change import File
from shiftline.evidence.check_run import Step, is_failure
from shiftline.evidence.named_runs import NamedRun, Runner
from shiftline.evidence.selection import Selection
from shiftline.evidence.test_reports import NamedTest, function_of
from shiftline.evidence.trials import Trials, patience_for
from shiftline.evidence.weakening import own_tests
from shiftline.journal.evidence import CheckResult, Proof

# How often something must fail on the base: a test of the change's own, a command that names no test, and any other
# test. The base was green with that last kind, so its failure is most likely chance.
_RUNS_FOR_OWN_TEST, _RUNS_FOR_COMMAND, _RUNS_FOR_OLD_TEST = 2, 3, 5
_MOST_NAMES = 200


@dataclass
class Prover:
    """`test_files` are the change's changed tests. With a `selection`, the project's checks run only those tests."""

    trials: Trials
    test_files: Sequence[File]
    selection: Selection | None = None
    # Whether the change has been run again, and the checks that then failed by a named test.
    repeated: bool = False
    flaky: tuple[str, ...] = ()

    def prove(self, base_with_tests: str) -> Proof:
        """`base_with_tests` is a tree."""
        with self.trials.trees.open(base_with_tests, self.trials.base) as runner:
            runs = {step.command: self._run(runner, step.command) for step in self._steps(self.green, self.selection)}
            failing, chance = self._repeat_failures(runner, runs)
        return Proof(on_base=self._results(runs, self.green), failing=failing, by_chance=chance)

    @property
    def green(self) -> Sequence[CheckResult]:
        return self.trials.green

    @cached_property
    def on_change(self) -> dict[str, NamedRun]:
        runs = self._run_all(self.trials.head, self._steps(self.green, self.selection))
        self.repeated = True
        self.flaky = tuple(result.name for result in self.green if _failed_by_name(runs[result.command]))
        return runs

    def _steps(self, wanted: Sequence[CheckResult], selection: Selection | None) -> list[Step]:
        """A criterion names its own tests, so it is not narrowed, unless it is also one of the checks."""
        steps = {
            result.command: Step(
                command=result.command,
                seconds=patience_for(result),
                named=True,
                selection=None if result.criterion else selection,
            )
            for result in reversed(wanted)
        }
        return [steps[command] for command in dict.fromkeys(result.command for result in wanted)]

    def _run_all(self, tree: str, steps: Sequence[Step], *, reuse: bool = True) -> dict[str, NamedRun]:
        outcome = self.trials.run(tree, steps, reuse=reuse)
        return {step.command: _judged(outcome.by_command.get(step.command, outcome.runs[0])) for step in steps}

    def _run(self, runner: Runner, command: str) -> NamedRun:
        step = next(step for step in self._steps(self.green, self.selection) if step.command == command)
        return _judged(runner.run(command, step.seconds, step.selection))

    def _results(self, runs: Mapping[str, NamedRun], wanted: Sequence[CheckResult]) -> list[CheckResult]:
        return [runs[result.command].as_check(result.name, criterion=result.criterion) for result in wanted]

    def _repeat_failures(self, runner: Runner, runs: dict[str, NamedRun]) -> tuple[dict[str, list[str]], list[str]]:
        """The commands that fail every time, each with its named tests, and what failed only some of the time.

        Every criterion is repeated. The project's checks take longer, and are repeated only until something is proof.
        """
        failing: dict[str, list[str]] = {}
        chance: list[str] = []
        for result in sorted(self.green, key=lambda result: (not result.criterion, result.seconds)):
            first = runs[result.command]
            if first.ok or result.command in failing or (any(failing.values()) and not result.criterion):
                continue
            if failing and not result.criterion and first.tests is None:
                continue
            names = self._repeat(runner, runs, first)
            if names is not None:
                failing[result.command] = names[:_MOST_NAMES]
            elif runs[result.command].ok:
                chance += sorted(first.named("failed")) or [result.name]
        return failing, chance[:_MOST_NAMES]

    def _repeat(self, runner: Runner, runs: dict[str, NamedRun], run: NamedRun) -> list[str] | None:
        """The tests that pass on the change and fail in each run. None if the command is no proof."""
        command = run.command
        tests = self.on_change[command].tests if run.tests is not None else None
        if self.trials.trees.checkouts.config.evidence.test_report and not any(map(self._is_own, tests or ())):
            # The report does not say which file a test is in, so a new test that did not load cannot be named.
            tests = None
        suspects = [test for test in tests or () if test.state == "passed" and self._fails_in(run, test)]
        for number in range(2, _RUNS_FOR_OLD_TEST + 1):
            if tests and not suspects:
                return None
            run = self._run(runner, command)
            if run.ok:
                runs[command] = run
                return None
            suspects = [test for test in suspects if self._fails_in(run, test)]
            own = [test for test in suspects if self._is_own(test)]
            if own and number >= _RUNS_FOR_OWN_TEST:
                return list(map(str, own))
            if not tests and (number >= _RUNS_FOR_COMMAND or run.result.code is None):
                return []
        return list(map(str, suspects)) or None

    def _fails_in(self, run: NamedRun, test: NamedTest) -> bool:
        """A new test that imports something new has no result on the base, since its file does not load."""
        state = run.states.get(str(test))
        return state == "failed" or (state is None and self._is_own(test))

    @cached_property
    def _titles(self) -> dict[str, list[str]]:
        return {file.path: own_tests(file) for file in self.test_files if file.new}

    def _is_own(self, test: NamedTest) -> bool:
        """Whether the change adds or edits this test. All of a new file is its own."""
        for file in self.test_files:
            by_title = any(is_titled(test, title) for title in self._titles.get(file.path, ()))
            if (is_in(test, file.path) and (by_title or not file.old)) or (by_title and file.path.endswith(".go")):
                return True
        return False

    def with_base_tests(self, proof: Proof, tree: str, only: Selection | None = None) -> Proof:
        """`tree` is the change with the base's tests. A failure is tried once more, in case it is flaky."""
        checks = [result for result in self.green if not result.criterion]
        steps = self._steps(checks, only)
        runs = first = self._run_all(tree, steps)
        if any(not run.ok and run.result.code is not None for run in first.values()):
            second = self._run_all(tree, steps, reuse=False)
            runs = {command: run if run.ok else second[command] for command, run in first.items()}
        broken = {
            name
            for command, run in runs.items()
            if not run.ok
            for name in run.named("failed") & first[command].named("failed")
        }
        lost = [
            name
            for command, run in runs.items()
            if run.tests
            for name in _lost(self._comparable(run), self._changed_files[command])
        ]
        names = {"broken": sorted(broken)[:_MOST_NAMES], "missing": sorted(set(lost))[:_MOST_NAMES]}
        return proof.model_copy(update={"base_tests": self._results(runs, checks), **names})

    @cached_property
    def _changed_files(self) -> dict[str, NamedRun]:
        """The change's run of its changed test files, whole, or of every test where nothing is narrowed."""
        if self.selection is None or not any(file.old for file in self.test_files):
            return self.on_change
        checks = [result for result in self.green if not result.criterion]
        return self._run_all(self.trials.head, self._steps(checks, Selection().plus(files=self._paths)))

    @property
    def _paths(self) -> list[str]:
        return [path for file in self.test_files for path in file.paths]

    def _comparable(self, run: NamedRun) -> NamedRun:
        """Without the tests that a narrowed run of the change has left out."""
        if not self._changed_files[run.command].narrowed:
            return run
        return replace(run, tests=[test for test in run.tests or () if any(is_in(test, path) for path in self._paths)])


def _judged(run: NamedRun) -> NamedRun:
    """A narrowed run counts as passed unless it really failed."""
    if run.ok or is_failure(run) or run.result.code is None:
        return run
    return replace(run, result=replace(run.result, code=0))


def is_in(test: NamedTest, path: str) -> bool:
    """A runner that is started in a subfolder gives paths from there."""
    return bool(test.file) and f"/{path}".endswith(f"/{test.file}")


def is_titled(test: NamedTest, title: str) -> bool:
    """Whether a result belongs to the test with this title in the source. A table of cases fills in the title."""
    name = function_of(test)
    stem = title.split("%")[0].split("$")[0]
    return name == title or name.endswith((f".{title}", f" {title}")) or (stem != title and stem in test.name)


def _failed_by_name(run: NamedRun) -> bool:
    return not run.ok and bool(run.named("failed"))


def _lost(base: NamedRun, change: NamedRun) -> list[str]:
    """The base's tests that no longer run. Where a file runs as many as before, they were renamed."""
    if not (change.ok and change.tests is not None):
        return []
    ran = [test for test in change.tests if test.state != "skipped"]
    names = {test.name for test in ran}
    skipped = change.named("skipped")
    before = [test for test in base.tests or () if test.state != "skipped"]
    lost = [test for test in before if test.name not in names or str(test) in skipped]
    shrunk = {
        file
        for file in {test.file for test in lost}
        if sum(test.file == file for test in ran) < sum(test.file == file for test in before)
    }
    return [str(test) for test in lost if test.file in shrunk or str(test) in skipped]
