"""Which of a change's new lines no test runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from shiftline.checks.check_run import PROBES, CheckRun, CheckRunResult, CheckStep, dispatch, is_failure, perform
from shiftline.checks.commands import runs_no_code
from shiftline.checks.named_runs import FreshTrees, removing
from shiftline.checks.selection import Selection, is_worth_narrowing
from shiftline.ecosystems.common.test_reports import UNREADABLE
from shiftline.evidence.coverage.probes import ProbedFile, changed_lines, with_probes
from shiftline.evidence.coverage.reports import lines_by_file
from shiftline.evidence.coverage.test_map import ANY_TEST, Lines, Rework, TestMap, load_map, save_map
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.syntax import parse
from shiftline.evidence.tests.selection import own_selection
from shiftline.journal.evidence import CheckResult, Coverage, Kinds, Place
from shiftline.log import ignoring
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.sandbox.scratch import scratch_folder

_OTHER_LANGUAGE = "set evidence.coverage_report in shiftline.toml"
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 60
_MOST_LINES = 5000


@dataclass(frozen=True)
class Measurement:
    """Measures coverage. `green` are the change's passing checks. `extra_commands` run the tests in `extra_files`."""

    fresh: FreshTrees
    ticket: str
    change: Change
    green: Sequence[CheckResult]
    extra_files: Mapping[str, str]
    extra_commands: Sequence[str]
    kinds: Kinds

    def carry_out(self) -> Coverage:
        roles = FileRoles(self.fresh.mirror, self.change.base)
        files = read_change(self.fresh.mirror.git, self.change.base, self.change.head)
        code = set(self.kinds.paths("behavior", "refactor"))
        sources = [file for file in files if file.path in code and roles.of(file) == "source" and changed_lines(file)]
        paths = [file.path for file in sources]
        if not sources:
            return Coverage(uncovered=[])
        if not self.fresh.config.evidence.coverage:
            return Coverage(unmeasured=paths, reason="evidence.coverage is off")
        if sum(len(changed_lines(file)) for file in sources) > _MOST_LINES:
            return Coverage(unmeasured=paths, reason=f"it changes over {_MOST_LINES:,} lines", failed=True)
        if pattern := self.fresh.config.evidence.coverage_report:
            return self._from_report(sources, pattern)
        return self._from_probes(sources, own_selection([file for file in files if roles.is_test(file.path)]))

    def lines_not_run(self, wanted: Sequence[tuple[File, set[int]]], own: Selection) -> list[Place]:
        """Those of the `wanted` lines that no check runs. Empty if that cannot be measured."""
        with self._probing(wanted) as (probed, run):
            if not (run and self.fresh.config.evidence.coverage):
                return []
            outcome = run(own if is_worth_narrowing(self.green) else None)
        found = {} if self._failed_check(outcome) else self._map_of(probed, outcome).lines
        return [Place(path=path, line=line) for path in found for line in sorted(found[path]) if not found[path][line]]

    @contextmanager
    def _probing(
        self, wanted: Sequence[tuple[File, set[int]]]
    ) -> Iterator[tuple[dict[str, ProbedFile], Callable[[Selection | None], CheckRunResult] | None]]:
        """The files with a probe at each `wanted` line, and a way to run the checks on them if there is any probe."""
        git = self.fresh.mirror.git
        numbers = count()
        with scratch_folder(self.fresh.trees.state) as folder:
            inside = self.fresh.trees.sandbox.path_to(PROBES, folder)
            probed: dict[str, ProbedFile] = {}
            for file, lines in wanted:
                if parsed := file.new and parse(file.path, file.new.content):
                    probed[file.path] = with_probes(parsed, lines, inside, numbers)
            if not any(file.lines for file in probed.values()):
                yield probed, None
                return
            contents: dict[str, str | bytes] = {**self.extra_files}
            contents |= {path: file.source for path, file in probed.items()}
            tree = git.tree_with(self.change.head, {path: git.store(text) for path, text in contents.items()})
            commit = self.fresh.commit_of(tree, self.change.base)
            yield probed, partial(self._run_probed, commit, folder if inside == folder else None)

    def _from_probes(self, sources: list[File], own: Selection) -> Coverage:
        with self._probing([(file, changed_lines(file)) for file in sources]) as (probed, run):
            if not run:
                return _coverage(sources, {path: [] for path in probed}, _OTHER_LANGUAGE)
            test_map = self._after_rework(probed, own, run)
            if test_map is None:
                outcome = run(None)
                if failed := self._failed_check(outcome):
                    reason = f"the check `{failed}` fails once the lines are traced"
                    return Coverage(unmeasured=[file.path for file in sources], reason=reason, failed=True)
                test_map = self._map_of(probed, outcome)
        if is_worth_narrowing(self.green):
            save_map(self.fresh.trees.state, self.ticket, test_map)
        unrun = {path: [line for line, tests in lines.items() if not tests] for path, lines in test_map.lines.items()}
        return _coverage(sources, unrun, _OTHER_LANGUAGE)

    def _after_rework(
        self, probed: Mapping[str, ProbedFile], own: Selection, run: Callable[[Selection], CheckRunResult]
    ) -> TestMap | None:
        """Update the earlier version's test map by running only a few tests. None if the whole suite must run."""
        earlier = load_map(self.fresh.mirror, self.ticket, self.change) if is_worth_narrowing(self.green) else None
        if earlier is None or not earlier.seconds:
            return None
        rework = Rework(self.fresh.mirror, earlier, self.change.head)
        affected = rework.affected
        suite_seconds = sum(earlier.seconds.values())
        if affected and sum(earlier.seconds.get(test, 0) for test in affected) > suite_seconds / 2:
            affected = None
        covering = (earlier.covering(path, [line]) for path, lines in earlier.lines.items() for line in lines)
        one_each = [min(sorted(tests), key=lambda test: earlier.seconds.get(test, 0)) for tests in covering if tests]
        selection = own.plus([*one_each, *(affected or ())], self.extra_files)
        if not selection or any(map(is_failure, (outcome := run(selection)).runs[: len(self._checks)])):
            return None
        seen = self._map_of(probed, outcome)
        lines: Lines = {path: {} for path in seen.lines}
        for path, own_lines in seen.lines.items():
            for line, tests in own_lines.items():
                before = rework.tests_of(path, line)
                if not tests and (affected is None or before):
                    return None
                lines[path][line] = sorted({*tests, *(before or ())}) if tests else []
        known = {"earlier": earlier.head, "affected": sorted(affected)} if affected is not None else {}
        found = {"lines": lines, "seconds": earlier.seconds | seen.seconds, "complete": affected is not None}
        return seen.model_copy(update=found | known)

    @property
    def _checks(self) -> list[CheckResult]:
        checks = [result for result in self.green if not result.criterion]
        return [check for check in checks if not runs_no_code(check.name)] or checks

    def _run_probed(self, commit: str, local_folder: Path | None, selection: Selection | None) -> CheckRunResult:
        """Run the checks on the probed commit, and also the criteria and the tester's commands, which add coverage."""
        limits = {check.command: check.seconds * _PATIENCE_FACTOR + _PATIENCE_SECONDS for check in self._checks}
        steps = [
            CheckStep(command=command, seconds=limit, named=True, selection=selection)
            for command, limit in limits.items()
        ]
        others = dict.fromkeys([*(result.command for result in self.green if result.criterion), *self.extra_commands])
        steps += [CheckStep(command=command, named=True) for command in others if command not in limits]
        asked = CheckRun(commit=commit, setup=self.fresh.setup, steps=steps, probed=True)
        return perform(self.fresh, asked, local_folder) if local_folder else dispatch(self.fresh, asked)

    def _failed_check(self, outcome: CheckRunResult) -> str:
        """The name of a failed check that may have left tests unrun. Empty if there is none."""
        runs = {check.name: outcome.by_command.get(check.command, outcome.runs[0]) for check in self._checks}
        some_tests_passed = any(run.ok and run.tests for run in runs.values())
        failed = (
            name for name, run in runs.items() if not run.ok and ("test" in name or run.tests or not some_tests_passed)
        )
        return next(failed, "")

    def _map_of(self, probed: Mapping[str, ProbedFile], outcome: CheckRunResult) -> TestMap:
        traces = [trace for run in outcome.runs for trace in run.traces]
        tests_by_probe = defaultdict(set)
        for trace in traces:
            for probe in trace.probes:
                tests_by_probe[probe].add(trace.test)
        ran = set(outcome.probes)

        def tests_of(probes: list[int]) -> list[str]:
            if not ran.issuperset(map(str, probes)):
                return []
            return sorted({test for probe in probes for test in tests_by_probe[probe] or [ANY_TEST]})

        lines = {path: {line: tests_of(probes) for line, probes in file.lines.items()} for path, file in probed.items()}
        seconds = {trace.test: round(trace.seconds, 3) for trace in traces if trace.test}
        return TestMap(base=self.change.base, head=self.change.head, lines=lines, seconds=seconds, complete=True)

    def _from_report(self, sources: list[File], pattern: str) -> Coverage:
        """Read coverage from the report that the project's checks write. The tester's tests do not count here."""
        reported: dict[str, dict[int, bool]] = {}
        with self.fresh.open(self.change.head, self.change.base) as runner:
            runner.run(removing(pattern))
            for check in self.green:
                if not check.criterion and not runner.run(check.command).ok:
                    reason = f"the check `{check.name}` failed this time"
                    return Coverage(unmeasured=[file.path for file in sources], reason=reason, failed=True)
            root = f"{self.fresh.trees.sandbox.inside(runner.tree)}/"
            for text in runner.read(pattern):
                with ignoring(*UNREADABLE, doing=f"understand the report {pattern}"):
                    for path, lines in lines_by_file(text).items():
                        known = reported.setdefault(path.removeprefix(root), {})
                        known |= {line: ran or known.get(line, False) for line, ran in lines.items()}
        unrun = {}
        for file in sources:
            ends = [path for path in reported if f"/{file.path}".endswith(f"/{path}")]
            if found := reported.get(file.path) or (len(ends) == 1 and reported[ends[0]]):
                unrun[file.path] = [line for line in changed_lines(file) if found.get(line) is False]
        reason = (
            f"{pattern} does not list it" if reported else f"the checks wrote no LCOV or Cobertura report at {pattern}"
        )
        # Many tools leave out a file that no test loads.
        listed = {PurePosixPath(path).suffix for path in reported}
        failed = not reported or any(
            PurePosixPath(file.path).suffix in listed for file in sources if file.path not in unrun
        )
        return _coverage(sources, unrun, reason).model_copy(update={"failed": failed})


def _coverage(sources: list[File], unrun: Mapping[str, list[int]], why_unmeasured: str) -> Coverage:
    unmeasured = [file.path for file in sources if file.path not in unrun]
    places = [Place(path=path, line=line) for path, lines in unrun.items() for line in sorted(lines)]
    return Coverage(
        uncovered=places if unrun else None, unmeasured=unmeasured, reason=why_unmeasured if unmeasured else ""
    )
