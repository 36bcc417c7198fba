"""The evidence for `tests`: the product's checks run the added tests, and these pass repeatedly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from shiftline.checks.check_run import CheckStep, is_failure
from shiftline.checks.commands import suites_among
from shiftline.checks.counting import count_tests
from shiftline.checks.named_runs import NamedRun
from shiftline.checks.selection import Selection, is_worth_narrowing
from shiftline.ecosystems.common.test_reports import is_in, is_titled
from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.proof.trials import Trials, patience_for
from shiftline.evidence.tests.selection import own_selection
from shiftline.evidence.tests.weakening import own_tests
from shiftline.evidence.tests.weakening_by_text import adds_a_test
from shiftline.journal.evidence import CheckResult, Place
from shiftline.journal.record import Record
from shiftline.repo.diff import File

_RUNS, _RUNS_OF_A_SLOW_SUITE = 5, 3
# No language reads this as a program, or as a comment.
_BROKEN = ")]} exit 1 '\"\n"


class AddedTests(Record):
    """`ran` are the tests, or where a runner names none the files, that passed in each of `runs`.

    `unreached` are the new assertions that those runs never come to.
    """

    ran: list[str] = []
    runs: int = 0
    unrun: list[str] = []
    unsteady: list[str] = []
    unreached: list[Place] = []


@dataclass
class AdditionTrial:
    """Runs the product's own checks. A criterion does not count, since nothing runs it after the merge."""

    trials: Trials
    test_files: Sequence[File]

    def carry_out(self) -> AddedTests:
        ran, unrun = list[str](), list[str]()
        for file in (file for file in self.test_files if file.new and holds_tests(file.path)):
            for name, has_run in self._tests_in(file):
                (ran if has_run else unrun).append(name)
        runs = list(self._first)
        is_slow = is_worth_narrowing(self._suites)
        times = 1 if unrun or not ran else _RUNS_OF_A_SLOW_SUITE if is_slow else _RUNS
        for _ in range(times - 1):
            runs += self._run(self.trials.head, own_selection(self.test_files) if is_slow else None)
        names = {check.command: f"the check `{check.name}`" for check in self.trials.checks}
        failed = [run.named("failed") or {names.get(run.command, run.command)} for run in runs if is_failure(run)]
        return AddedTests(ran=ran, runs=times, unrun=unrun, unsteady=sorted(set().union(*failed)))

    @cached_property
    def _suites(self) -> list[CheckResult]:
        names = suites_among([check.name for check in self.trials.checks])
        return [check for check in self.trials.checks if check.name in names]

    @cached_property
    def _first(self) -> list[NamedRun]:
        """The whole checks, since a selection could name a file that they pass over."""
        return self._run(self.trials.head)

    def _run(self, tree: str, only: Selection | None = None) -> list[NamedRun]:
        steps = [
            CheckStep(command=check.command, seconds=patience_for(check), named=True, selection=only)
            for check in self.trials.checks
        ]
        return self.trials.run(tree, steps, reuse=False).runs

    def _tests_in(self, file: File) -> Iterator[tuple[str, bool]]:
        """The file's new and edited tests, each with whether it ran."""
        results = [test for run in self._first for test in run.tests or ()]
        own = [test for test in results if is_in(test, file.path)]
        # Some runners give a package or a class in place of a file.
        candidates = own or [test for test in results if not holds_tests(test.file)]
        titles = own_tests(file)
        states = {title: {test.state for test in candidates if is_titled(test, title)} for title in titles}
        if titles and (own or any(states.values())):
            yield from ((f"{file.path}::{title}", bool(states[title] - {"skipped"})) for title in titles)
        else:
            yield file.path, self._is_loaded(file) and self._adds_to_the_count(file)

    def _is_loaded(self, file: File) -> bool:
        git = self.trials.fresh.mirror.git
        broken = git.tree_with(self.trials.head, {file.path: git.store(_BROKEN)}, {file.path: file.sides[-1].mode})
        return self.trials.colour(broken, self._suites, math.inf) == "red"

    def _adds_to_the_count(self, file: File) -> bool:
        """Whether more tests run with the file's changes than without. True where the runner prints no count."""
        now = _count(self._first)
        if now is None or (file.old and not any(adds_a_test(file, hunk) for hunk in file.hunks)):
            return True
        git = self.trials.fresh.mirror.git
        without = git.tree_with(self.trials.head, *git.files_as_in(self.trials.base, file.paths))
        return now > (_count(self._run(without)) or 0)


def _count(runs: Sequence[NamedRun]) -> int | None:
    counts = []
    for run in runs:
        if run.tests:
            counts.append(len(run.named("passed")))
        elif (count := count_tests(run.result.output)) and not count.in_packages:
            counts.append(count.number)
    return sum(counts) if counts else None
