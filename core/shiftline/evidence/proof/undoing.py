"""Whether a change's checks notice that a hunk is gone. A slow suite runs only the tests that can notice."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shiftline.checks.check_run import CheckRunResult
from shiftline.checks.selection import Selection
from shiftline.ecosystems.common.test_reports import function_of
from shiftline.evidence.coverage.test_map import TestMap, union
from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.proof.trials import Trials
from shiftline.journal.evidence import Colour
from shiftline.repo.diff import File, Hunk

# Hunks of one file that are undone together.
Undoing = tuple[File, tuple[Hunk, ...]]
_MOST_SUSPECTS = 20


@dataclass(frozen=True)
class Undoer:
    """`likely` gives the tests to try first for a file. The work ends at `deadline`."""

    trials: Trials
    test_map: TestMap
    likely: Callable[[File], Selection]
    deadline: float

    def by_likely_tests(self, undoings: Sequence[Undoing]) -> list[Colour]:
        """`green` only means that `decide` must look further."""
        if not self.trials.narrowable:
            return ["green"] * len(undoings)
        return self.trials.in_parallel(lambda one: self._by(self.likely(one[0]), one), undoings)

    def decide(self, undoings: Sequence[Undoing], first: Sequence[Colour]) -> list[Colour]:
        """Run all that can notice the undoings which are still `green`. A slow suite tries them together."""
        colours: list[Colour] = ["red" if colour == "red" else "untried" for colour in first]
        open_ = [number for number, colour in enumerate(first) if colour == "green"]
        # This run is made even if it takes longer than the time that is left.
        deadline = math.inf
        while open_ and self.trials.narrowable:
            colour, outcome = self._by_all([undoings[number] for number in open_], deadline)
            if colour != "red" or len(open_) == 1:
                return [colour if number in open_ else known for number, known in enumerate(colours)]
            blamed = self._noticed_by_the_failures(outcome, {number: undoings[number] for number in open_})
            if not blamed:
                break
            colours = ["red" if number in blamed else known for number, known in enumerate(colours)]
            open_, deadline = [number for number in open_ if number not in blamed], self.deadline
        found = self.trials.in_parallel(lambda number: self._by_all([undoings[number]], self.deadline)[0], open_)
        for number, colour in zip(open_, found, strict=True):
            colours[number] = colour
        return colours

    def _noticed_by_the_failures(self, outcome: CheckRunResult | None, undoings: dict[int, Undoing]) -> set[int]:
        failed = [
            test for run in (outcome.runs if outcome else ()) for test in run.tests or () if test.state == "failed"
        ]
        files: dict[str, list[str]] = {}
        for test in [test for test in failed if holds_tests(test.file)][:_MOST_SUSPECTS]:
            files.setdefault(test.file, []).append(function_of(test).rpartition(".")[2])
        if not files:
            return set()
        found = self.trials.in_parallel(lambda one: self._by(Selection(files=files), one), list(undoings.values()))
        return {number for number, colour in zip(undoings, found, strict=True) if colour == "red"}

    def _by(self, only: Selection, undoing: Undoing) -> Colour:
        if time.monotonic() >= self.deadline:
            return "untried"
        return self.trials.noticed_by(only, self._without([undoing]), self.deadline)

    def _by_all(self, undoings: Sequence[Undoing], deadline: float) -> tuple[Colour, CheckRunResult | None]:
        if time.monotonic() >= deadline:
            return "untried", None
        only = None
        if self.trials.narrowable:
            mattering = union(self.test_map.tests_for(*undoing) for undoing in undoings)
            if mattering is not None:
                # The likely tests keep the selection from being empty, which would run every test.
                only = mattering or self.likely(undoings[0][0])
        return self.trials.judge(self._without(undoings), only, deadline)

    def _without(self, undoings: Sequence[Undoing]) -> str:
        """The change's tree with these hunks undone."""
        git = self.trials.fresh.mirror.git
        tree = self.trials.head
        for path, file in {file.path: file for file, _ in undoings}.items():
            content = file.without(*dict.fromkeys(hunk for own, hunks in undoings if own is file for hunk in hunks))
            if content is None:
                tree = git.tree_with(tree, *git.files_as_in(self.trials.base, file.paths))
            else:
                tree = git.tree_with(tree, {path: git.store(content)}, {path: file.sides[-1].mode})
        return tree
