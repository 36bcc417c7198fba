"""Examining a change: run its tests without it, and run its checks without each of its hunks."""

import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal

from shiftline.checks.check_run import CheckStep
from shiftline.checks.commands import is_a_search
from shiftline.checks.named_runs import FreshTrees, NamedRun
from shiftline.checks.selection import Selection, is_worth_narrowing
from shiftline.ecosystems import every
from shiftline.ecosystems.common.test_reports import NamedTest, is_in, is_titled
from shiftline.evidence.coverage.test_map import TestMap
from shiftline.evidence.kinds.file_roles import FileRoles, forbids_edits, holds_tests
from shiftline.evidence.kinds.packages import changes_packages
from shiftline.evidence.proof.base_tests import BaseTests
from shiftline.evidence.proof.doubts import IDLE_TESTS, doubts_about
from shiftline.evidence.proof.failing_first import Prover
from shiftline.evidence.proof.inert_hunks import is_inert
from shiftline.evidence.proof.trials import Trials
from shiftline.evidence.proof.undoing import Undoer, Undoing
from shiftline.evidence.tests.parsed import parse_tests
from shiftline.evidence.tests.selection import own_selection
from shiftline.evidence.tests.weakening_by_text import adds_a_test
from shiftline.journal.evidence import CHANGE_KINDS, Colour, Kinds, Mark, Proof, Role
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.repo.diff import File, Hunk, read_change
from shiftline.repo.mirror import Mirror

_SHARE_FOR_TEST_FILES = 1 / 3
_MOST_NAMESAKES = 5
_UNTRACED_CODE = every(lambda ecosystem: () if ecosystem.code.syntax else ecosystem.code.suffixes)
_MOST_REGENERATED = 200
_Undone = Literal["noticed", "unnoticed", "untried"]
_Verdicts = dict[tuple[str, int], _Undone]
_WORDS: dict[Colour, _Undone] = {"red": "noticed", "green": "unnoticed", "untried": "untried"}


@dataclass
class Examination:
    """`checked` is the change's passing run, and `earlier` are the commits of its earlier versions, latest first."""

    fresh: FreshTrees
    base: str
    checked: Checked
    earlier: Sequence[str] = ()
    kinds: Kinds = field(default_factory=Kinds)
    # The operator's own words, which may ask for an old assertion's new value.
    words: str = ""

    @cached_property
    def _files(self) -> list[File]:
        return read_change(self._mirror.git, self.base, self.checked.commit)

    @property
    def _mirror(self) -> Mirror:
        return self.fresh.mirror

    @cached_property
    def _roles(self) -> FileRoles:
        return FileRoles(self._mirror, self.base)

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self.fresh, self.base, self.checked.commit, self.checked.results)

    @cached_property
    def _map(self) -> TestMap:
        return TestMap.of(self.fresh.trees.state, self.checked)

    @cached_property
    def _is_slow(self) -> bool:
        return is_worth_narrowing(self.checked.results)

    @cached_property
    def _test_files(self) -> list[File]:
        return [file for file in self._files if self._tests([file])]

    def carry_out(self) -> Examined:
        """The base's tests run beside the rest. The time limit applies to neither them nor the proof."""
        changed = self._tests(self._files)
        examine = self._with_proof if self.kinds.needs_a_failing_test else self._without_proof
        if not changed:
            return examine(changed)
        base_tests = BaseTests(self._running_code, self._roles, self.words, self.earlier, traced=bool(self._map.runs))
        with base_tests.trials.meanwhile(lambda trials: replace(base_tests, trials=trials).run()) as waiting:
            examined = examine(changed)
            proof = base_tests.added_to(examined.proof, waiting(), self._with_all_tests_in(changed), changed)
        return examined.model_copy(update={"proof": proof})

    @property
    def _running_code(self) -> Trials:
        """Beside a slow suite, linters are left to the runs whose result they can decide."""
        return self._trials.without_linters() if self._is_slow else self._trials

    @cached_property
    def _whole(self) -> Prover:
        return Prover(self._trials, self._roles, self._test_files)

    def _with_all_tests_in(self, changed: list[str]) -> Mapping[str, NamedRun]:
        """The checks' runs on the change, with at least every test that the `changed` test files can make vanish."""
        traced = {run.command: run for run in self._map.runs}
        if all(check.command in traced for check in self._running_code.checks):
            return traced
        # A changed fixture or setting can make any test vanish.
        if not (self._trials.narrowable and all(map(holds_tests, changed))):
            return self._whole.on_change
        checks = replace(self._running_code, green=self._running_code.checks)
        return Prover(checks, self._roles, self._test_files, Selection().plus(files=changed)).on_change

    def _with_proof(self, changed: list[str]) -> Examined:
        proof, prover = self._prove(changed)
        started, seconds = time.monotonic(), self._trials.seconds
        failed = prover.failed_on_base
        tests = self._results_on_base(changed, proof, failed, started + seconds * _SHARE_FOR_TEST_FILES)
        marks = self._with_idle_tests(self._marks(tests, started + seconds), tests, failed, started + seconds)
        return Examined(
            ticket=self.checked.ticket,
            commit=self.checked.commit,
            proof=proof.model_copy(update={"tests": tests}),
            marks=marks,
            flaky=list(prover.flaky) if prover.repeated else self._flaky_on_rerun(started + seconds),
        )

    def _without_proof(self, changed: list[str]) -> Examined:
        """Examine a change whose kinds have no failing test."""
        commit, proof = self.checked.commit, Proof()
        if criteria := [result for result in self.checked.results if result.criterion]:
            prover = Prover(replace(self._trials, green=criteria), self._roles, self._test_files)
            proof = prover.prove(self._with(self.base, commit, changed))
        return Examined(
            ticket=self.checked.ticket,
            commit=commit,
            proof=proof.model_copy(update={"unreported": "", "report_lost": False}),
            marks=self._marks({}, time.monotonic() + self._trials.seconds),
            needs_proof=False,
        )

    def _prove(self, changed: list[str]) -> tuple[Proof, Prover]:
        """Run the change's tests on the base. A slow suite runs in full only if those tests alone prove nothing."""
        base_with_tests = self._with(self.base, self.checked.commit, changed)
        prover = self._whole
        if self._is_slow and (likely := self._likely_for(self._files)):
            narrow = Prover(self._running_code, self._roles, self._test_files, likely)
            # If the selected tests fail when they run alone, the whole suite must run.
            if not any(run.narrowed and not run.ok for run in narrow.on_change.values()):
                prover, self._trials.passes_alone = narrow, likely
                self._trials.narrowable |= {command for command, run in narrow.on_change.items() if run.narrowed}
        proof = prover.prove(base_with_tests)
        if self._trials.narrowable and not proof.proven:
            proof = self._whole.prove(base_with_tests)
        return proof, prover

    def _role(self, file: File) -> Role:
        """Prose that the product may serve or act on is tried as its source is."""
        role = self._roles.of(file)
        return "source" if role == "prose" and file.path in self.kinds.paths("behavior") else role

    def _tests(self, files: Iterable[File]) -> list[str]:
        return [path for file in files for path in file.paths if self._roles.is_test(path)]

    def _likely_for(self, files: Sequence[File]) -> Selection:
        """The change's own tests or, if it has none, the test files that are named after `files`."""
        return own_selection(self._test_files) or Selection().plus(files=self._namesakes(files))

    def _namesakes(self, files: Sequence[File]) -> list[str]:
        stems = {PurePosixPath(file.path).stem.lower() for file in files}
        tests = (path for path in self._mirror.listing(self.checked.commit) if holds_tests(path))
        named = (
            path for path in tests if stems & set(re.split(r"^test_|_test\b|\.", PurePosixPath(path).name.lower()))
        )
        return list(islice(named, _MOST_NAMESAKES))

    def _results_on_base(
        self, changed: list[str], proof: Proof, failed: Sequence[NamedTest], deadline: float
    ) -> dict[str, Colour]:
        """Run each changed test file on the base, with the changed fixtures and helpers but no other changed tests."""
        commit, red = self.checked.commit, not all(result.passed for result in proof.on_base if not result.criterion)
        cases = [file for file in self._test_files if file.new and holds_tests(file.path)]
        paths = [file.path for file in cases]
        if red and not proof.by_test:
            # Something else failed, such as a linter, or a test that fails by chance.
            return dict.fromkeys(paths, "untried")
        if not red or len(cases) == 1:
            return dict.fromkeys(paths, "red" if red else "green")
        support = [path for path in changed if path not in paths]

        def colour(file: File) -> Colour:
            if any(is_in(test, file.path) for test in failed):
                return "red"
            tree = self._with(self.base, commit, [*support, file.path])
            return self._trials.colour(tree, self._trials.checks, deadline, own_selection([file]))

        return dict(zip(paths, self._trials.in_parallel(colour, cases), strict=True))

    def _marks(self, tests: dict[str, Colour], deadline: float) -> list[Mark]:
        """Undo each hunk and mark whether a check notices. Coupled hunks are also undone together."""
        # Every trial has the same packages installed, so undoing a change to their list would show nothing.
        sources = [file for file in self._files if self._role(file) == "source" and not changes_packages(file)]
        generated = [file for file in self._files if self._role(file) == "generated"]
        regenerated = self._regenerated()
        # The other kinds have evidence of their own.
        exempt = regenerated | (set(self.kinds.paths(*CHANGE_KINDS)) - set(self.kinds.paths("behavior")))
        sources = [file for file in sources if file.path not in exempt]
        alone: list[Undoing] = [(file, (hunk,)) for file in sources for hunk in file.hunks if not is_inert(file, hunk)]
        alone += [(file, (Hunk(),)) for file in generated if not (file.path in exempt or is_inert(file, Hunk()))]
        undone = self._undo(alone, sources, deadline)
        doubts = doubts_about(self._files, self._roles, tests, self.words)
        return [
            Mark(
                path=file.path,
                line=hunk.line,
                role=self._role(file),
                undone=undone.get((file.path, hunk.line)),
                doubts=doubts.get((file.path, hunk.line), []),
                regenerated=file.path in regenerated,
            )
            for file in self._files
            for hunk in file.hunks
        ]

    def _regenerated(self) -> set[str]:
        """The files that the product's generator writes just as the change has them, given the change's other files."""
        files = [
            file.new
            for file in self._files
            if file.new and (self._role(file) == "generated" or (file.old and forbids_edits(file.old)))
        ]
        product = self.fresh.config.product
        if not (files and (product.generate or product.setup)):
            return set()
        tree = self._with(self.checked.commit, self.base, [side.path for side in files])
        commands = {
            side.path: f'test "$(git hash-object -- {shlex.quote(side.path)})" = {side.oid}'
            for side in files[:_MOST_REGENERATED]
        }
        runs = self._trials.run(tree, [CheckStep(command=command) for command in commands.values()]).by_command
        return {path for path, command in commands.items() if command in runs and runs[command].ok}

    def _undo(self, alone: list[Undoing], sources: list[File], deadline: float) -> _Verdicts:
        """Undo each hunk `alone`, and then each group of coupled hunks of which one was noticed."""
        trials = self._trials
        if any(file.path.endswith(_UNTRACED_CODE) for file, _ in alone):
            # This language has no coverage tracing, so a criterion that only searches text must not count as a test.
            runs_code = [result for result in trials.green if not (result.criterion and is_a_search(result.command))]
            trials = replace(trials, green=runs_code)
        likely = self._likely_for(self._files)
        undoer = Undoer(
            trials,
            self._map,
            lambda file: likely if self._map.runs else likely.plus(files=self._namesakes([file])),
            deadline,
        )
        groups = [(file, hunks) for file in sources for hunks in file.coupled_hunks()]
        first = undoer.by_likely_tests(alone)
        # The groups that are known by now share the run that decides the single hunks.
        coupled = _with_a_noticed_hunk(groups, _verdicts(alone, first))
        colours = undoer.decide([*alone, *coupled], [*first, *undoer.by_likely_tests(coupled)])
        undone = _verdicts(alone, colours[: len(alone)])
        later = [group for group in _with_a_noticed_hunk(groups, undone) if group not in coupled]
        colours = [*colours[len(alone) :], *undoer.decide(later, undoer.by_likely_tests(later))]
        for (file, hunks), colour in zip([*coupled, *later], colours, strict=True):
            undone |= {(file.path, hunk.line): "unnoticed" for hunk in hunks if colour == "green"}
        return undone

    def _with_idle_tests(
        self, marks: list[Mark], tests: dict[str, Colour], failed: Sequence[NamedTest], deadline: float
    ) -> list[Mark]:
        """Mark the hunks of new tests that pass on the base. Each is tried without the file's other new tests."""
        git = self._mirror.git
        support = [path for path in self._tests(self._files) if not holds_tests(path)]
        adding = {
            file.path: [hunk for hunk in file.hunks if adds_a_test(file, hunk)]
            for file in self._files
            if tests.get(file.path) == "red"
        }
        tried = [(file, hunk) for file in self._files if adding.get(file.path, [])[1:] for hunk in adding[file.path]]

        def is_idle(pair: tuple[File, Hunk]) -> bool:
            file, hunk = pair
            content = file.without(*(other for other in adding[file.path] if other != hunk))
            if not content or time.monotonic() >= deadline or _holds_one_of(file, hunk, failed):
                return False
            tree = git.tree_with(self._with(self.base, self.checked.commit, support), {file.path: git.store(content)})
            return self._trials.colour(tree, self._trials.checks, deadline, own_selection([file])) == "green"

        results = self._trials.in_parallel(is_idle, tried)
        idle = {(file.path, hunk.line) for (file, hunk), found in zip(tried, results, strict=True) if found}
        return [
            mark.model_copy(update={"doubts": [*mark.doubts, IDLE_TESTS]}) if (mark.path, mark.line) in idle else mark
            for mark in marks
        ]

    def _flaky_on_rerun(self, deadline: float) -> list[str]:
        """If there is time left, run the checks on the change again. Returns the names of those that now fail."""
        first = self.checked.results
        if time.monotonic() + sum(result.seconds for result in first) >= deadline:
            return []
        steps = [CheckStep(command=command) for command in dict.fromkeys(result.command for result in first)]
        again = self._trials.run(self.checked.commit, steps, reuse=False).by_command
        return [result.name for result in first if result.command in again and not again[result.command].ok]

    def _with(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """The tree of `commit`, with these paths as they are in `source`."""
        git = self._mirror.git
        return git.tree_with(commit, *git.files_as_in(source, paths))


def _verdicts(undoings: Sequence[Undoing], colours: Sequence[Colour]) -> _Verdicts:
    return {
        (file.path, hunk.line): _WORDS[colour]
        for (file, hunks), colour in zip(undoings, colours, strict=True)
        for hunk in (hunks if hunks[0].rows else file.hunks)
    }


def _with_a_noticed_hunk(groups: Sequence[Undoing], undone: _Verdicts) -> list[Undoing]:
    return [group for group in groups if any(undone.get((group[0].path, hunk.line)) == "noticed" for hunk in group[1])]


def _holds_one_of(file: File, hunk: Hunk, tests: Sequence[NamedTest]) -> bool:
    """Whether the hunk adds one of these tests. A title that the file has twice cannot tell."""
    parsed = file.new and parse_tests(file.path, file.new.content)
    added = {row.new for row in hunk.rows if row.sign == "+"}
    for test in (test for test in tests if parsed and is_in(test, file.path)):
        titled = [found for found in (parsed.tests if parsed else ()) if is_titled(test, found.title)]
        if titled and all(added.intersection(found.lines) for found in titled):
            return True
    return False
