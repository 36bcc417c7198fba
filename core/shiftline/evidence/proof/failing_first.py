"""Whether a change's tests show anything: they must fail without it, every time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shiftline.checks.check_run import CheckStep
from shiftline.checks.commands import is_a_search, runs_a_test_file, suites_among
from shiftline.checks.named_runs import NamedRun, Runner
from shiftline.checks.selection import Selection
from shiftline.ecosystems import ecosystem_of
from shiftline.ecosystems.common.test_reports import NamedTest, is_in, is_titled
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.evidence.proof.base_tests import MOST_NAMES
from shiftline.evidence.proof.trials import Trials, judged, patience_for
from shiftline.evidence.tests.parsed import parse_tests
from shiftline.evidence.tests.weakening import own_tests
from shiftline.journal.evidence import CheckResult, CommandKind, Proof
from shiftline.repo.diff import File

# How many runs must fail on the base to count as proof: for a test of the change's own, a command that names no test,
# and an old test. An old test used to pass on the base, so its failure is most likely flaky.
_RUNS_FOR_OWN_TEST, _RUNS_FOR_COMMAND, _RUNS_FOR_OLD_TEST = 2, 3, 5


@dataclass
class Prover:
    """`test_files` are the change's changed tests. With a `selection`, the project's checks run only those tests.

    A failure on the base counts only if the very same step passes on the change.
    """

    trials: Trials
    roles: FileRoles
    test_files: Sequence[File]
    selection: Selection | None = None
    # Whether the change has been run again, and the checks that then failed.
    repeated: bool = False
    flaky: tuple[str, ...] = ()
    # The commands that fail with the line's reporters and pass without them. They run as they are written.
    as_written: set[str] = field(default_factory=set)
    # The tests that passed in the project's checks on the change, and failed in them on the base.
    failed_on_base: list[NamedTest] = field(default_factory=list)

    def prove(self, base_with_tests: str) -> Proof:
        """Run the commands on `base_with_tests`, the base's tree with the change's tests, and see what fails."""
        with self.trials.fresh.open(base_with_tests, self.trials.base) as opened:
            runner = _despite_failed_setup(opened)
            runs = {step.command: self._run(runner, step.command) for step in self._steps(self.green, self.selection)}
            seen = list(runs.values())
            if not all(run.ok for run in seen):
                seen += self.on_change.values()
                runs |= {command: self._run(runner, command) for command in runs if command in self.as_written}
            proof = self._repeat_failures(runner, runs)
        failed = (runs[check.command] for check in self.trials.checks if not runs[check.command].ok)
        self.failed_on_base = [test for run in failed for test in self._failing_in(run) if str(test) in run.states]
        return proof.model_copy(update={"on_base": self._results(runs, self.green), **self._about_reports(seen)})

    @property
    def green(self) -> Sequence[CheckResult]:
        return self.trials.green

    @cached_property
    def on_change(self) -> dict[str, NamedRun]:
        """The commands' runs on the change. They passed before, so a failure is flaky or caused by the reporters."""
        first = runs = self.trials.by_command(self.trials.head, self._steps(self.green, self.selection))
        if any(not run.ok and not run.narrowed for run in first.values()):
            runs = self.trials.retry(self.trials.head, self._steps(self.green, self.selection), first)
        if unnamed := {command for command, run in runs.items() if not (run.ok or run.narrowed or run.named("failed"))}:
            steps = [step.as_written(unnamed) for step in self._steps(self.green, self.selection)]
            runs = self.trials.retry(self.trials.head, steps, runs)
            self.as_written = {command for command in unnamed if runs[command].ok}
        self.repeated = True
        self.flaky = tuple(
            one.name for one in self.green if not (first[one.command].ok or one.command in self.as_written)
        )
        return runs

    def _steps(self, wanted: Sequence[CheckResult], selection: Selection | None) -> list[CheckStep]:
        """One step per command. `selection` narrows only the project's checks: a criterion names its own tests."""
        steps = {
            result.command: CheckStep(
                command=result.command,
                seconds=patience_for(result),
                named=True,
                selection=None if result.criterion else selection,
            )
            for result in reversed(wanted)
        }
        commands = dict.fromkeys(result.command for result in wanted)
        return [steps[command].as_written(self.as_written) for command in commands]

    def _run(self, runner: Runner, command: str) -> NamedRun:
        step = next(step for step in self._steps(self.green, self.selection) if step.command == command)
        return judged(runner.run(command, step.seconds, step.selection, named=step.named))

    def _results(self, runs: Mapping[str, NamedRun], wanted: Sequence[CheckResult]) -> list[CheckResult]:
        return [runs[result.command].as_check(result.name, criterion=result.criterion) for result in wanted]

    def _about_reports(self, runs: Sequence[NamedRun]) -> dict[str, str | bool]:
        """Why the project's checks named no test, if they did not."""
        checks = {result.command: result.name for result in self.trials.checks}
        own = [run for run in runs if run.command in checks]
        if broken := [name for command, name in checks.items() if command in self.as_written]:
            return {"unreported": f"the check `{broken[0]}` fails when asked for a report", "report_lost": True}
        if any(run.tests or run.narrowed for run in own):
            return {}
        if any(run.tests is not None for run in own):
            return {"unreported": "the checks ran no test", "report_lost": True}
        if pattern := self.trials.fresh.config.evidence.test_report:
            return {"unreported": f"the checks wrote no report at {pattern}", "report_lost": True}
        return {"unreported": "no report: set evidence.test_report"}

    def _repeat_failures(self, runner: Runner, runs: dict[str, NamedRun]) -> Proof:
        """The commands that fail every time, each with its named tests, and what failed only some of the time.

        Every criterion is repeated. The project's checks take longer, and are repeated only until a test is proof.
        """
        failing: dict[str, list[str]] = {}
        kinds: dict[str, CommandKind] = {}
        chance: list[str] = []
        for result in sorted(self.green, key=lambda result: (not result.criterion, result.seconds)):
            command, first = result.command, runs[result.command]
            if first.ok or command in failing or not self.on_change[command].ok:
                continue
            if not result.criterion and (any(failing.values()) or ("test" in kinds.values() and first.tests is None)):
                continue
            names = self._repeat(runner, runs, first)
            if names is not None:
                failing[command] = names[:MOST_NAMES]
                kinds[command] = "test" if names else self._kind_of(first)
            elif runs[command].ok:
                chance += sorted(first.named("failed")) or [result.name]
        return Proof(failing=failing, kinds=kinds, by_chance=chance[:MOST_NAMES])

    def _kind_of(self, run: NamedRun) -> CommandKind:
        """Classify a command that fails on the base without naming a failed test."""
        command, on_change = run.command, self.on_change[run.command]
        if is_a_search(command):
            return "search"
        if on_change.tests is not None:
            passed = [test for test in on_change.tests if test.state == "passed"]
            has_own = any(map(self._is_own, passed)) or self._hides_own_tests
            return "test" if has_own and any(run.states.get(str(test)) != "passed" for test in passed) else "other"
        checks = {result.name: result.command for result in self.trials.checks}
        is_the_suite = self.test_files and command in map(checks.get, suites_among(list(checks)))
        return "test" if is_the_suite or runs_a_test_file(command, self.roles.is_test) else "other"

    def _repeat(self, runner: Runner, runs: dict[str, NamedRun], run: NamedRun) -> list[str] | None:
        """The tests that pass on the change and fail in each run. None if the command is no proof."""
        command = run.command
        tests = self.on_change[command].tests if run.tests is not None else None
        suspects = self._failing_in(run)
        if not suspects and self._hides_own_tests and not any(map(self._is_own, tests or ())):
            tests = None
        for number in range(2, _RUNS_FOR_OLD_TEST + 1):
            if tests and not suspects:
                return None
            run = self._run(runner, command)
            if run.ok:
                runs[command] = run
                return None
            suspects = list(filter(set(self._failing_in(run)).__contains__, suspects))
            own = [test for test in suspects if self._is_own(test)]
            if own and number >= _RUNS_FOR_OWN_TEST:
                return list(dict.fromkeys(map(str, own)))
            if not tests and (number >= _RUNS_FOR_COMMAND or run.result.code is None):
                return []
        return list(dict.fromkeys(map(str, suspects))) or None

    def _failing_in(self, run: NamedRun) -> list[NamedTest]:
        """The tests that pass on the change, and fail in this run on the base.

        A new test has no result there, or is skipped, if its file does not load or its set-up fails. It also has none
        if the command stops at another failure first, which says nothing of it.
        """
        if run.tests is None:
            return []
        on_change = self.on_change[run.command]
        passed = [test for test in on_change.tests or () if on_change.states[str(test)] == "passed"]
        failed = [test for test in passed if run.states.get(str(test)) == "failed"]
        broken_files = {test.file for test in run.tests if test.state == "failed" and str(test) not in on_change.states}
        unrun = [test for test in passed if run.states.get(str(test), "skipped") == "skipped" and self._is_own(test)]
        found = failed + [test for test in unrun if test.file in broken_files]
        return found or [test for test in unrun if str(test) not in run.states]

    @cached_property
    def _hides_own_tests(self) -> bool:
        """Whether the change may have tests that cannot be told from the others, by their file or by their titles."""
        cases = [file.new for file in self.test_files if file.new and holds_tests(file.path)]
        parsed = (parse_tests(side.path, side.content) for side in cases)
        has_report = self.trials.fresh.config.evidence.test_report
        return bool(cases and has_report) or any(not (found and found.tests) for found in parsed)

    @cached_property
    def _titles(self) -> dict[str, list[str]]:
        return {file.path: own_tests(file) for file in self.test_files if file.new}

    def _is_own(self, test: NamedTest) -> bool:
        """Whether the change adds or edits this test. All of a new file is its own."""
        for file in self.test_files:
            by_title = any(is_titled(test, title) for title in self._titles.get(file.path, ()))
            if (is_in(test, file.path) and (by_title or not file.old)) or (
                by_title and ecosystem_of(file.path).suites.by_name
            ):
                return True
        return False


def _despite_failed_setup(runner: Runner) -> Runner:
    """`runner`, ignoring a failed set-up. Set-up fails on the base if it compiles the new tests."""
    generated = runner.tree.generated
    if generated and not generated.result.ok and generated.command == runner.fresh.config.product.setup:
        return replace(runner, tree=replace(runner.tree, generated=None))
    return runner
