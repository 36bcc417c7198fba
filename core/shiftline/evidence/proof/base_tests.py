"""The base's tests on a change. They run without the change's own, since a new test file can override an old test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shiftline.checks.check_run import CheckStep
from shiftline.checks.named_runs import NamedRun
from shiftline.checks.selection import Selection
from shiftline.ecosystems.common.test_reports import is_in
from shiftline.evidence.coverage.test_map import TestMap, files_to_watch, union
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.evidence.proof.trials import Trials, patience_for
from shiftline.evidence.tests.asked_values import asked_values, with_asked_values
from shiftline.journal.evidence import Proof
from shiftline.repo.diff import read_change

MOST_NAMES = 200


@dataclass(frozen=True)
class _Variant:
    """A commit's tree with the base's tests. They keep only the `asked` values, which the operator's words give."""

    tree: str
    asked: list[str]
    watched: list[str]
    # The base's test files that the commit edits, moves or deletes.
    edited: list[str]


@dataclass(frozen=True)
class BaseTestRuns:
    """The `first` run of each check and its `last`. After a rework, `whole` are the runs of the earlier version."""

    first: Mapping[str, NamedRun]
    last: Mapping[str, NamedRun]
    whole: Mapping[str, NamedRun] | None = None


@dataclass
class BaseTests:
    """`earlier` are the change's earlier commits, latest first. They can save tests only if runs are `traced`."""

    trials: Trials
    roles: FileRoles
    words: str
    earlier: Sequence[str] = ()
    traced: bool = False

    def run(self) -> BaseTestRuns:
        """A failure is tried once more, in case it is flaky or comes from the reporters."""
        trials, variant = self.trials, self._current
        whole, only = self._from_an_earlier_version()
        if only:
            # Any error leaves it to the whole suite. It may have kept a later runner from starting.
            some = trials.run(variant.tree, self._steps(only))
            if all(run.ok for run in some.runs):
                is_part = any(run.narrowed for run in some.runs)
                return BaseTestRuns(some.by_command, some.by_command, whole if is_part else None)
        steps = self._steps(None)
        runs = first = trials.by_command(variant.tree, steps, watched=variant.watched)
        if any(not run.ok and run.result.code is not None for run in first.values()):
            unnamed = {command for command, run in first.items() if not (run.ok or run.named("failed"))}
            runs = trials.retry(variant.tree, [step.as_written(unnamed) for step in steps], first)
        return BaseTestRuns(first, runs)

    def added_to(self, proof: Proof, runs: BaseTestRuns, on_change: Mapping[str, NamedRun], paths: list[str]) -> Proof:
        """`on_change` are runs with the change's own tests. Those that are narrowed ran every test in `paths`."""
        broken = {
            name
            for command, run in runs.last.items()
            if not run.ok
            for name in run.named("failed") & runs.first[command].named("failed")
        }
        lost = [
            name
            for command, run in (runs.whole or runs.last).items()
            for name in _missing_tests(run, on_change[command], paths)
        ]
        results = [runs.last[check.command].as_check(check.name) for check in self.trials.checks]
        names = {"broken": sorted(broken)[:MOST_NAMES], "missing": sorted(set(lost))[:MOST_NAMES]}
        extra = {"asked_values": self._current.asked, "base_tests_in_part": runs.whole is not None}
        return proof.model_copy(update={"base_tests": results, **names, **extra})

    def _steps(self, only: Selection | None) -> list[CheckStep]:
        checks = {check.command: check for check in self.trials.checks}.values()
        return [CheckStep(command=one.command, seconds=patience_for(one), named=True, selection=only) for one in checks]

    @cached_property
    def _current(self) -> _Variant:
        return self._variant(self.trials.head)

    def _variant(self, commit: str) -> _Variant:
        git, base = self.trials.fresh.mirror.git, self.trials.base
        files = read_change(git, base, commit)
        tests = [path for file in files for path in file.paths if self.roles.is_test(path)]
        blobs, places = {}, []
        for file in (file for file in files if any(path in tests for path in file.paths)):
            if (asked := asked_values(file, self.roles, self.words)) and (old := with_asked_values(file, asked).old):
                blobs[old.path] = git.store(old.content or b"")
                places += [f"{file.path}:{edit.new} now expects {edit.value}" for edit in asked]
        tree = git.tree_with(commit, *git.files_as_in(base, tests))
        watched = files_to_watch(files, self.roles) if self.traced else []
        edited = [file.old.path for file in files if file.old and file.old.path in tests]
        return _Variant(git.tree_with(tree, blobs) if blobs else tree, places, watched, edited)

    def _from_an_earlier_version(self) -> tuple[Mapping[str, NamedRun] | None, Selection | None]:
        """A whole run that passed on an earlier version, and those of its tests that came to code which now differs.

        The change's own tests had no part in that run, so they cannot have kept a test from that code. A trace can
        miss a test, so those that the change edits always run. An edited fixture or helper may serve any test.
        """
        git, edited = self.trials.fresh.mirror.git, self._current.edited
        if not all(map(holds_tests, edited)):
            return None, None
        for commit in filter(git.resolve, self.earlier if self.traced else ()):
            variant = self._variant(commit)
            outcome = self.trials.recall(variant.tree, self._steps(None), watched=variant.watched)
            if variant.tree == self._current.tree or not (outcome and all(run.ok for run in outcome.runs)):
                continue
            test_map, differing = TestMap(outcome.runs), read_change(git, self._current.tree, variant.tree)
            if (only := union(test_map.tests_for(file, file.hunks) for file in differing)) is not None:
                # An empty selection would run every test.
                some = [test.file for run in outcome.runs for test in run.tests or ()][:1]
                return outcome.by_command, only.plus(files=edited) or Selection().plus(files=some)
        return None, None


def _missing_tests(base: NamedRun, change: NamedRun, paths: Sequence[str]) -> list[str]:
    """The base's tests that no longer run. If a file runs as many tests as before, they count as renamed."""
    if not (change.ok and change.tests is not None):
        return []
    if change.narrowed:
        base = replace(base, tests=[test for test in base.tests or () if any(is_in(test, path) for path in paths)])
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
