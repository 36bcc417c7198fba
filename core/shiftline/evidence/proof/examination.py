"""Examining a change: run its tests without it, and run its checks without each of its hunks."""

import math
import re
import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal

from shiftline.checks.check_run import CheckStep
from shiftline.checks.commands import is_a_search
from shiftline.checks.named_runs import FreshTrees
from shiftline.checks.selection import Selection, is_worth_narrowing
from shiftline.ecosystems import every
from shiftline.evidence.coverage.test_map import TestMap, load_map
from shiftline.evidence.kinds.file_roles import FileRoles, forbids_edits, holds_tests
from shiftline.evidence.kinds.packages import changes_packages
from shiftline.evidence.proof.doubts import IDLE_TESTS, doubts_about
from shiftline.evidence.proof.failing_first import Prover
from shiftline.evidence.proof.inert_hunks import is_inert
from shiftline.evidence.proof.trials import Trials
from shiftline.evidence.tests.asked_values import asked_values, with_asked_values
from shiftline.evidence.tests.selection import own_selection
from shiftline.evidence.tests.weakening_by_text import adds_a_test
from shiftline.journal.evidence import CHANGE_KINDS, Colour, Kinds, Mark, Proof, Role
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.repo.change import Change
from shiftline.repo.diff import File, Hunk, read_change
from shiftline.repo.mirror import Mirror

_SHARE_FOR_TEST_FILES = 1 / 3
# A hunk's first trial runs as many of its covering tests as fit in this share of the suite's time.
_SHARE_PER_HUNK = 0.02
_MOST_NAMESAKES = 5
_UNTRACED_CODE = every(lambda ecosystem: () if ecosystem.code.syntax else ecosystem.code.suffixes)
_MOST_REGENERATED = 200
_Undone = Literal["noticed", "unnoticed", "untried"]
_WORDS: dict[Colour, _Undone] = {"red": "noticed", "green": "unnoticed", "untried": "untried"}

# Hunks of one file that are undone together.
Undoing = tuple[File, tuple[Hunk, ...]]


@dataclass
class Examination:
    """`checked` is the change's passing run, and `earlier` the examination of its previous version, if any."""

    fresh: FreshTrees
    base: str
    checked: Checked
    earlier: Examined | None = None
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
    def _map(self) -> TestMap | None:
        change = Change(self.base, self.checked.commit)
        found = load_map(self._mirror, self.checked.ticket or "", change) if self._trials.narrowable else None
        return found if found and found.head == change.head else None

    @cached_property
    def _test_files(self) -> list[File]:
        return [file for file in self._files if self._tests([file])]

    def carry_out(self) -> Examined:
        """Prove the change, then run the trials. The time limit applies only to the trials."""
        changed = self._tests(self._files)
        if not self.kinds.needs_a_failing_test:
            return self._without_proof(changed)
        proof, prover = self._prove(changed)
        started, seconds = time.monotonic(), self.fresh.config.evidence.seconds
        tests = self._results_on_base(changed, proof, started + seconds * _SHARE_FOR_TEST_FILES)
        marks = self._with_idle_tests(self._marks(tests, started + seconds), tests, started + seconds)
        return Examined(
            ticket=self.checked.ticket,
            commit=self.checked.commit,
            proof=proof.model_copy(update={"tests": tests}),
            marks=marks,
            flaky=list(prover.flaky) if prover.repeated else self._flaky_on_rerun(started + seconds),
        )

    def _without_proof(self, changed: list[str]) -> Examined:
        """Examine a change whose kinds have no failing test. The base's tests must still pass on it."""
        commit, proof = self.checked.commit, Proof()
        if criteria := [result for result in self.checked.results if result.criterion]:
            prover = Prover(replace(self._trials, green=criteria), self._roles, self._test_files)
            proof = prover.prove(self._with(self.base, commit, changed))
        if changed:
            prover = Prover(self._trials, self._roles, self._test_files)
            proof = self._with_base_tests(prover, proof, changed)
        return Examined(
            ticket=self.checked.ticket,
            commit=commit,
            proof=proof.model_copy(update={"unreported": "", "report_lost": False}),
            marks=self._marks({}, time.monotonic() + self.fresh.config.evidence.seconds),
            needs_proof=False,
        )

    def _prove(self, changed: list[str]) -> tuple[Proof, Prover]:
        """Run the change's tests on the base. A slow suite runs in full only if those tests alone prove nothing."""
        commit = self.checked.commit
        base_with_tests = self._with(self.base, commit, changed)
        prover = whole = Prover(self._trials, self._roles, self._test_files)
        if is_worth_narrowing(self.checked.results) and (likely := self._likely_for(self._files)):
            prover = Prover(self._trials, self._roles, self._test_files, likely)
            if any(run.narrowed and not run.ok for run in prover.on_change.values()):
                # The selected tests fail when they run alone, so the whole suite must run.
                prover = whole
            else:
                self._trials.narrowable = {command for command, run in prover.on_change.items() if run.narrowed}
        proof = prover.prove(base_with_tests)
        if self._trials.narrowable and not proof.proven:
            proof = whole.prove(base_with_tests)
        if not changed:
            return proof, prover
        # A changed fixture or setting can make any test vanish, so then all of them are compared.
        comparing = prover if all(map(holds_tests, changed)) else whole
        return self._with_base_tests(comparing, proof, changed, self._affected_by_rework(changed)), prover

    def _with_base_tests(
        self, prover: Prover, proof: Proof, changed: list[str], only: Selection | None = None
    ) -> Proof:
        """Run the base's tests on the change. They keep only those new values that the operator asked for."""
        git, blobs, places = self._mirror.git, {}, []
        for file in self._test_files:
            if (asked := asked_values(file, self._roles, self.words)) and (old := with_asked_values(file, asked).old):
                blobs[old.path] = git.store(old.content or b"")
                places += [f"{file.path}:{edit.new} now expects {edit.value}" for edit in asked]
        # Added files stay out too, since a new file can override an old test.
        tree = self._with(self.checked.commit, self.base, changed)
        tree = git.tree_with(tree, blobs) if blobs else tree
        return prover.with_base_tests(proof.model_copy(update={"asked_values": places}), tree, only)

    def _affected_by_rework(self, changed: list[str]) -> Selection | None:
        """The base's tests that the rework can have broken, if all passed on the previous version. None means all."""
        test_map, earlier = self._map, self.earlier
        if not (test_map and earlier and test_map.earlier == earlier.commit and earlier.proof.base_tests):
            return None
        has_passed = all(result.passed for result in earlier.proof.base_tests) and all(map(holds_tests, changed))
        return Selection().plus(test_map.affected, changed) if has_passed else None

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

    def _results_on_base(self, changed: list[str], proof: Proof, deadline: float) -> dict[str, Colour]:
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
        undone: dict[tuple[str, int], _Undone] = {}
        for (file, hunks), colour in zip(alone, self._undo(alone, deadline), strict=True):
            undone |= {(file.path, hunk.line): _WORDS[colour] for hunk in (hunks if hunks[0].rows else file.hunks)}
        coupled = [
            (file, hunks)
            for file in sources
            for hunks in file.coupled_hunks()
            if any(undone.get((file.path, hunk.line)) == "noticed" for hunk in hunks)
        ]
        for (file, hunks), colour in zip(coupled, self._undo(coupled, deadline), strict=True):
            undone |= {(file.path, hunk.line): "unnoticed" for hunk in hunks if colour == "green"}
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

    def _undo(self, undoings: Sequence[Undoing], deadline: float) -> list[Colour]:
        """Run the checks without each candidate. Only a full run clears a hunk, so a slow suite tries them together."""
        trials = self._trials
        if any(file.path.endswith(_UNTRACED_CODE) for file, _ in undoings):
            # This language has no coverage tracing, so a criterion that only searches text must not count as a test.
            runs_code = [result for result in trials.green if not (result.criterion and is_a_search(result.command))]
            trials = replace(trials, green=runs_code)
        colours: list[Colour] = ["untried"] * len(undoings)
        if time.monotonic() >= deadline:
            return colours
        open_ = list(range(len(undoings)))
        if trials.narrowable:
            likely = [(self._without([undoing]), self._covering(*undoing)) for undoing in undoings]
            first = trials.noticed_by_likely_tests(likely, deadline)
            colours = ["red" if colour == "red" else "untried" for colour in first]
            open_ = [number for number, colour in enumerate(first) if colour == "green"]
            # This one run is made even if the suite takes longer than the time that is left.
            together = self._without([undoings[number] for number in open_])
            colour = trials.colour(together, trials.green, math.inf) if open_ else "green"
            if colour == "green" or len(open_) == 1:
                return [colour if number in open_ else known for number, known in enumerate(colours)]

        def in_full(number: int) -> Colour:
            return trials.colour(self._without([undoings[number]]), trials.green, deadline)

        for number, colour in zip(open_, trials.in_parallel(in_full, open_), strict=True):
            colours[number] = colour
        return colours

    def _covering(self, file: File, hunks: Sequence[Hunk]) -> Selection:
        """The tests that are likeliest to notice that these hunks are gone."""
        likely = self._likely_for(self._files)
        if not (self._map and self._map.seconds):
            return likely.plus(files=self._namesakes([file]))
        lines = [line + 1 for hunk in hunks for line in hunk.new]
        tests = self._map.covering(file.path, lines) or self._map.covering(file.path)
        return likely.plus(self._map.quickest(tests, sum(self._map.seconds.values()) * _SHARE_PER_HUNK))

    def _with_idle_tests(self, marks: list[Mark], tests: dict[str, Colour], deadline: float) -> list[Mark]:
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
            if not content or time.monotonic() >= deadline:
                return False
            tree = git.tree_with(self._with(self.base, self.checked.commit, support), {file.path: git.store(content)})
            return self._trials.colour(tree, self._trials.checks, deadline, own_selection([file])) == "green"

        results = self._trials.in_parallel(is_idle, tried)
        idle = {(file.path, hunk.line) for (file, hunk), found in zip(tried, results, strict=True) if found}
        return [
            mark.model_copy(update={"doubts": [*mark.doubts, IDLE_TESTS]}) if (mark.path, mark.line) in idle else mark
            for mark in marks
        ]

    def _without(self, undoings: Sequence[Undoing]) -> str:
        """The change's tree with these hunks undone."""
        git = self._mirror.git
        tree = self.checked.commit
        for path, file in {file.path: file for file, _ in undoings}.items():
            content = file.without(*dict.fromkeys(hunk for own, hunks in undoings if own is file for hunk in hunks))
            if content is None:
                tree = self._with(tree, self.base, file.paths)
            else:
                tree = git.tree_with(tree, {path: git.store(content)}, {path: file.sides[-1].mode})
        return tree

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
