"""Which of a change's new lines no test runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from shiftline.checks.check_run import PROBES, CheckRun, CheckRunResult, CheckStep, dispatch, perform
from shiftline.checks.commands import runs_no_code, suites_among
from shiftline.checks.named_runs import FreshTrees, removing
from shiftline.checks.selection import Selection, is_worth_narrowing
from shiftline.ecosystems.common.nodes import lines_of
from shiftline.ecosystems.common.test_reports import UNREADABLE
from shiftline.evidence.coverage.probes import ProbedFile, changed_lines, starts_its_line, statements_at, with_probes
from shiftline.evidence.coverage.reports import lines_by_file
from shiftline.evidence.coverage.test_map import TestMap, union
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
_Run = Callable[[list[CheckStep]], CheckRunResult]


@dataclass(frozen=True)
class _Findings:
    """`traced` says of some lines whether the checks ran them, and `ran` are the probes that have run since."""

    probed: Mapping[str, ProbedFile]
    traced: Mapping[str, Mapping[int, bool]] = field(default_factory=dict)
    ran: set[str] = field(default_factory=set)

    @property
    def unrun(self) -> dict[str, list[int]]:
        return {
            path: [line for line, probes in file.lines.items() if not self.ran.issuperset(map(str, probes))]
            for path, file in self.probed.items()
        }

    @property
    def undecided(self) -> dict[str, list[int]]:
        """The lines that have not run so far, but that the checks may run."""
        left = {path: sorted(set(lines) - self.traced.get(path, {}).keys()) for path, lines in self.unrun.items()}
        return {path: lines for path, lines in left.items() if lines}


@dataclass(frozen=True)
class Measurement:
    """Measures coverage. `green` are the change's passing checks. `extra_commands` run the tests in `extra_files`.

    `test_map` is what the run that gave `green` has shown already. Probes measure the rest.
    """

    fresh: FreshTrees
    change: Change
    green: Sequence[CheckResult]
    extra_files: Mapping[str, str]
    extra_commands: Sequence[str]
    kinds: Kinds
    test_map: TestMap = field(default_factory=TestMap)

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
            outcome = run([*self._check_steps(own if is_worth_narrowing(self.green) else None), *self._other_steps])
        found = {} if self._failed_check(outcome) else _Findings(probed, ran=set(outcome.probes)).unrun
        return [Place(path=path, line=line) for path, lines in found.items() for line in sorted(lines)]

    @contextmanager
    def _probing(self, wanted: Sequence[tuple[File, set[int]]]) -> Iterator[tuple[dict[str, ProbedFile], _Run | None]]:
        """The files with a probe at each `wanted` line, and a way to run commands on them if there is any probe."""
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
        traced = {file.path: self._seen_in_the_checks(file) for file in sources}
        wanted = [(file, {line for line in changed_lines(file) if not traced[file.path].get(line)}) for file in sources]
        with self._probing(wanted) as (probed, run):
            findings = _Findings(probed, traced)
            if run and (failed := self._run_until_decided(run, own, findings)):
                reason = f"the check `{failed}` fails once the lines are traced"
                return Coverage(unmeasured=[file.path for file in sources], reason=reason, failed=True)
        return _coverage(sources, findings.unrun, _OTHER_LANGUAGE)

    def _seen_in_the_checks(self, file: File) -> dict[int, bool]:
        """Whether each changed line ran. A trace cannot tell that for a statement that follows another on its line."""
        ran = self.test_map.lines_run(file.path)
        if ran is None or not (parsed := file.new and parse(file.path, file.new.content)):
            return {}
        return {
            line: any(ran.intersection(lines_of(node)) for node in nodes)
            for line, nodes in statements_at(parsed, changed_lines(file)).items()
            if not ran or all(starts_its_line(parsed, node) for node in nodes)
        }

    def _run_until_decided(self, run: _Run, own: Selection, findings: _Findings) -> str:
        """Run the cheapest tests first, for as long as lines are left. Returns the name of a check that fails."""

        def run_checks(only: Selection | None, *more: CheckStep) -> tuple[str, bool]:
            """The check that failed, and whether the whole suite ran."""
            outcome = run([*self._check_steps(only), *more])
            findings.ran.update(() if (failed := self._failed_check(outcome)) else outcome.probes)
            return failed, not any(one.narrowed for one in outcome.runs)

        if not is_worth_narrowing(self.green):
            return run_checks(None, *self._other_steps)[0]
        failed, was_whole = run_checks(own) if own and findings.undecided else ("", False)
        others = self._other_steps if findings.undecided else self._testers_steps
        if others and any(findings.unrun.values()):
            suites = suites_among([check.name for check in self._checks])
            builds = [CheckStep(command=check.command) for check in self._checks if check.name not in suites]
            findings.ran.update(run([*builds, *others]).probes)
        if was_whole or not findings.undecided:
            return failed if findings.undecided else ""
        only = union(self.test_map.tests_at(path, lines) for path, lines in findings.undecided.items())
        needs_all = only is None or (only and run_checks(only)[0])
        return run_checks(None)[0] if needs_all else ""

    @property
    def _checks(self) -> list[CheckResult]:
        checks = [result for result in self.green if not result.criterion]
        return [check for check in checks if not runs_no_code(check.name)] or checks

    def _check_steps(self, only: Selection | None) -> list[CheckStep]:
        limits = {check.command: check.seconds * _PATIENCE_FACTOR + _PATIENCE_SECONDS for check in self._checks}
        return [CheckStep(command=one, seconds=limit, named=True, selection=only) for one, limit in limits.items()]

    @property
    def _testers_steps(self) -> list[CheckStep]:
        return [step for step in self._other_steps if step.command in self.extra_commands]

    @property
    def _other_steps(self) -> list[CheckStep]:
        """The criteria and the tester's commands, which add coverage."""
        others = dict.fromkeys([*(result.command for result in self.green if result.criterion), *self.extra_commands])
        checks = {check.command for check in self._checks}
        return [CheckStep(command=command, named=True) for command in others if command not in checks]

    def _run_probed(self, commit: str, local_folder: Path | None, steps: list[CheckStep]) -> CheckRunResult:
        asked = CheckRun(commit=commit, setup=self.fresh.setup, steps=steps, probed=True, reuse_build=True)
        return perform(self.fresh, asked, local_folder) if local_folder else dispatch(self.fresh, asked)

    def _failed_check(self, outcome: CheckRunResult) -> str:
        """The name of a failed check that may have left tests unrun. Empty if there is none."""
        runs = {check.name: outcome.by_command.get(check.command, outcome.runs[0]) for check in self._checks}
        some_tests_passed = any(run.ok and run.tests for run in runs.values())
        failed = (
            name for name, run in runs.items() if not run.ok and ("test" in name or run.tests or not some_tests_passed)
        )
        return next(failed, "")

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
