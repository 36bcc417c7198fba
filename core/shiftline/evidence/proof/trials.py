"""Trying trees against a change's checks: likely tests first, several trees at once, and no tree twice."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic import ValidationError

from shiftline.checks.check_run import CheckRun, CheckRunResult, CheckStep, dispatch, goes_to_workers, is_failure
from shiftline.checks.named_runs import FreshTrees
from shiftline.checks.selection import Selection
from shiftline.disk import replace_file
from shiftline.errors import Interrupted
from shiftline.journal.evidence import CheckResult, Colour
from shiftline.log import ignoring, log
from shiftline.trees.inputs import inputs_of_run, setup_for_tree
from shiftline.trees.installing import NeedsNetwork

T = TypeVar("T")
R = TypeVar("R")

# Undoing a hunk may make a loop endless. A command that takes this much longer than before counts as failed.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 20
# A command that cannot be narrowed joins the first pass if it takes no more than this share of all the checks.
_QUICK_SHARE = 0.1
_REUSE_SECONDS = 86400
# Any other code says that a signal ended the command.
_OWN_EXITS = range(128)
_MOST_LOCAL, _MOST_REMOTE = 4, 16


def patience_for(result: CheckResult) -> float:
    return result.seconds * _PATIENCE_FACTOR + _PATIENCE_SECONDS


@dataclass
class Trials:
    """Checks variants of a change. `green` are its results on `head`; `narrowable` commands take a selection."""

    fresh: FreshTrees
    base: str
    head: str
    green: Sequence[CheckResult]
    narrowable: set[str] = field(default_factory=set)

    @property
    def checks(self) -> list[CheckResult]:
        """The results of the project's own checks, without the ticket's criteria."""
        return [result for result in self.green if not result.criterion]

    def in_parallel(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        with ThreadPoolExecutor(self._width, thread_name_prefix="trial") as pool:
            futures = [pool.submit(copy_context().run, task, item) for item in items]
            try:
                return [future.result() for future in futures]
            finally:
                pool.shutdown(cancel_futures=True)

    def colour(
        self, tree: str, wanted: Sequence[CheckResult], deadline: float, only: Selection | None = None
    ) -> Colour:
        """Run `wanted` on `tree` until one fails. The order is kept, since a check may build what the next one runs."""
        outcome = self._outcome(tree, wanted, only, deadline)
        if outcome and any(not (run.ok or is_failure(run) or run.named("passed")) for run in outcome.runs):
            # A failing runner found none of the selected tests, and may have kept their runner from starting. Run all.
            outcome = self._outcome(tree, wanted, None, deadline)
        if outcome is None:
            return "untried"
        return "red" if any(map(is_failure, outcome.runs)) else "green"

    def noticed_by_likely_tests(self, likely: Sequence[tuple[str, Selection]], deadline: float) -> list[Colour]:
        """For each tree, `red` if its selection fails there. `green` only means that the whole suite must decide.

        A test may fail merely because it runs without the others. So the same selection must pass on the change itself.
        """
        total = sum(result.seconds for result in self.green)
        quick = [one for one in self.green if one.command in self.narrowable or one.seconds <= total * _QUICK_SHARE]

        def colour(pair: tuple[str, Selection]) -> Colour:
            tree, only = pair[0], pair[1].model_copy(update={"stop_early": True})
            outcome = self._outcome(tree, quick, only, deadline)
            if outcome is None:
                return "untried"
            if not is_failure(outcome.runs[-1]):
                return "green"
            control = self._outcome(self.head, quick, only, math.inf)
            return "red" if outcome.generation_failed or (control and not is_failure(control.runs[-1])) else "green"

        return self.in_parallel(colour, likely)

    def run(self, tree: str, steps: Sequence[CheckStep], *, stops: bool = False, reuse: bool = True) -> CheckRunResult:
        """Run `steps` on `tree`. With `reuse`, a result for the same inputs from the past day is returned instead."""
        trees = self.fresh.trees
        what = [(step.command, step.named, step.selection) for step in steps], stops, trees.config.evidence.test_report
        inputs = inputs_of_run(trees.mirror, trees.sandbox, tree, self.fresh.setup, what)
        file = trees.state / "results" / f"{inputs.key}.json"
        if reuse and file.exists() and file.stat().st_mtime > time.time() - _REUSE_SECONDS:
            with ignoring(OSError, ValidationError, doing="read an earlier trial"):
                return CheckRunResult.model_validate_json(file.read_bytes())
        commit = self.fresh.commit_of(tree, self.base)
        setup = setup_for_tree(self.fresh.mirror, tree, self.fresh.setup)
        outcome = dispatch(self.fresh, CheckRun(commit=commit, setup=setup, steps=list(steps), stops_at_failure=stops))
        if all(run.result.code in _OWN_EXITS and not run.result.exceeded for run in outcome.runs):
            replace_file(file, outcome.model_dump_json().encode())
        return outcome

    def _outcome(
        self, tree: str, wanted: Sequence[CheckResult], only: Selection | None, deadline: float
    ) -> CheckRunResult | None:
        """Run `wanted` on `tree`. None if the time for trials ran out first, or the tree cannot be set up."""
        if time.monotonic() >= deadline:
            return None
        fresh = replace(self.fresh, cancelled=lambda: self.fresh.cancelled() or time.monotonic() > deadline)
        try:
            return replace(self, fresh=fresh).run(tree, self._steps(wanted, only), stops=True)
        except NeedsNetwork as error:
            log.info("a trial was not made: %s", error)
            return None
        except Interrupted:
            if self.fresh.cancelled() or time.monotonic() <= deadline:
                raise
            log.info("the time for trials ran out during one")
            return None

    def _steps(self, wanted: Sequence[CheckResult], only: Selection | None) -> list[CheckStep]:
        steps = {}
        for result in wanted:
            selection = only if only and result.command in self.narrowable else None
            steps[result.command] = CheckStep(
                command=result.command, seconds=patience_for(result), named=bool(selection), selection=selection
            )
        return list(steps.values())

    @property
    def _width(self) -> int:
        """How many trials run at once. Without bubblewrap the default is one, since trials would share their ports."""
        if chosen := self.fresh.config.evidence.parallel:
            return chosen
        if goes_to_workers(self.fresh.config, self.fresh.mirror, self.head):
            return _MOST_REMOTE
        cores = (os.cpu_count() or 1) // self.fresh.config.clock.parallel
        return min(max(cores, 1), _MOST_LOCAL) if self.fresh.trees.sandbox.name == "bubblewrap" else 1
