"""Trying trees against a change's checks: likely tests first, several trees at once, and no tree twice."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import TypeVar

from shiftline.checks.check_run import CheckRun, CheckRunResult, CheckStep, dispatch, goes_to_workers, is_failure
from shiftline.checks.commands import runs_code
from shiftline.checks.kept_runs import keep, recall
from shiftline.checks.named_runs import FreshTrees, NamedRun
from shiftline.checks.selection import Selection
from shiftline.errors import Interrupted
from shiftline.journal.evidence import CheckResult, Colour
from shiftline.log import log
from shiftline.shell.parsing import invocations
from shiftline.trees.inputs import inputs_of_run, setup_for_tree
from shiftline.trees.installing import NeedsNetwork

T = TypeVar("T")
R = TypeVar("R")

# Undoing a hunk may make a loop endless. A command that takes this much longer than before counts as failed.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 20
# A command that cannot be narrowed joins the first pass if it takes no more than this share of all the checks.
_QUICK_SHARE = 0.1
_LEAST_SECONDS, _RUNS_ALLOWED = 300, 4
_UNSET = nullcontext()
_MOST_REMOTE = 16


def patience_for(result: CheckResult) -> float:
    return result.seconds * _PATIENCE_FACTOR + _PATIENCE_SECONDS


def judged(run: NamedRun) -> NamedRun:
    """`run`, with exit code 0 if it was narrowed and failed only for a reason such as finding no test."""
    if run.ok or is_failure(run) or run.result.code is None:
        return run
    return replace(run, result=replace(run.result, code=0))


def _may_have_stopped_early(run: NamedRun) -> bool:
    """Whether a runner failed for its selection alone, as for too little coverage, and kept the next from starting."""
    is_one_runner = run.named("passed") and len(list(invocations(run.command))) == 1
    return not (run.ok or is_failure(run) or is_one_runner)


def _colour_of(outcome: CheckRunResult | None) -> Colour:
    if outcome is None:
        return "untried"
    return "red" if any(map(is_failure, outcome.runs)) else "green"


@dataclass
class Trials:
    """Checks variants of a change. `green` are its results on `head`; `narrowable` commands take a selection.

    The selection `passes_alone` has passed on `head`. `places` limits the runs at once, and copies share it.
    """

    fresh: FreshTrees
    base: str
    head: str
    green: Sequence[CheckResult]
    narrowable: set[str] = field(default_factory=set)
    passes_alone: Selection | None = None
    places: AbstractContextManager[object] = _UNSET

    def __post_init__(self) -> None:
        if self.places is _UNSET:
            self.places = threading.Semaphore(self._width)

    @property
    def seconds(self) -> float:
        """The time allowed for a search that takes many runs."""
        chosen = self.fresh.config.evidence.seconds
        return max(_LEAST_SECONDS, _RUNS_ALLOWED * sum(one.seconds for one in self.green)) if chosen is None else chosen

    @property
    def checks(self) -> list[CheckResult]:
        """The results of the project's own checks, without the ticket's criteria."""
        return [result for result in self.green if not result.criterion]

    def without_linters(self) -> "Trials":
        green = [result for result in self.green if runs_code(result.name, criterion=result.criterion)]
        return replace(self, green=green) if any(not result.criterion for result in green) else self

    def in_parallel(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        with ThreadPoolExecutor(self._width, thread_name_prefix="trial") as pool:
            futures = [pool.submit(copy_context().run, task, item) for item in items]
            try:
                return [future.result() for future in futures]
            finally:
                pool.shutdown(cancel_futures=True)

    def meanwhile(self, task: Callable[["Trials"], R]) -> AbstractContextManager[Callable[[], R]]:
        """Start a task beside the other trials, in the place of one."""
        return self.fresh.meanwhile(lambda fresh: task(replace(self, fresh=fresh)), at_once=self._width > 1)

    def colour(
        self, tree: str, wanted: Sequence[CheckResult], deadline: float, only: Selection | None = None
    ) -> Colour:
        """Run `wanted` on `tree` until one fails. The order is kept, since a check may build what the next one runs."""
        return _colour_of(self._outcome_of_some(tree, wanted, only, deadline))

    def judge(self, tree: str, only: Selection | None, deadline: float) -> tuple[Colour, CheckRunResult | None]:
        """Run every command on `tree`. If the selection fails on the change too, the whole suite decides."""
        outcome = self._outcome_of_some(tree, self.green, only, deadline)
        if only and outcome and _colour_of(outcome) == "red" and not self._is_noticed(outcome, self.green, only):
            outcome = self._outcome(tree, self.green, None, deadline)
        return _colour_of(outcome), outcome

    def noticed_by(self, only: Selection, tree: str, deadline: float) -> Colour:
        """`red` if the selection fails on `tree`. `green` only means that other tests and commands must decide."""
        checks = self.without_linters().checks
        total = sum(result.seconds for result in checks)
        quick = [one for one in checks if one.command in self.narrowable or one.seconds <= total * _QUICK_SHARE]
        outcome = self._outcome(tree, quick, only.model_copy(update={"stop_early": True}), deadline)
        if outcome and _colour_of(outcome) == "red":
            return "red" if self._is_noticed(outcome, quick, only) else "green"
        return _colour_of(outcome)

    def _is_noticed(self, failed: CheckRunResult, wanted: Sequence[CheckResult], only: Selection) -> bool:
        """A test may fail merely because it runs without the others, so the selection must pass on the change."""
        if failed.generation_failed or only == self.passes_alone:
            return True
        return _colour_of(self._outcome(self.head, wanted, only, math.inf)) == "green"

    def _outcome_of_some(
        self, tree: str, wanted: Sequence[CheckResult], only: Selection | None, deadline: float
    ) -> CheckRunResult | None:
        outcome = self._outcome(tree, wanted, only, deadline)
        if outcome and any(map(_may_have_stopped_early, outcome.runs)):
            return self._outcome(tree, wanted, None, deadline)
        return outcome

    def run(
        self,
        tree: str,
        steps: Sequence[CheckStep],
        *,
        stops: bool = False,
        reuse: bool = True,
        watched: Sequence[str] = (),
    ) -> CheckRunResult:
        """Run `steps` on `tree`. With `reuse`, a result for the same inputs from the past day is returned instead."""
        key = self._key(tree, steps, stops, watched)
        if reuse and (known := recall(self.fresh.trees.state, key)):
            return known
        commit = self.fresh.commit_of(tree, self.base)
        setup = setup_for_tree(self.fresh.mirror, tree, self.fresh.setup)
        asked = CheckRun(
            commit=commit,
            setup=setup,
            steps=list(steps),
            stops_at_failure=stops,
            watched=list(watched),
            reuse_build=reuse,
        )
        with self.places:
            outcome = dispatch(self.fresh, asked)
        keep(self.fresh.trees.state, key, outcome)
        return outcome

    def recall(self, tree: str, steps: Sequence[CheckStep], *, watched: Sequence[str]) -> CheckRunResult | None:
        return recall(self.fresh.trees.state, self._key(tree, steps, False, watched))

    def by_command(
        self, tree: str, steps: Sequence[CheckStep], *, reuse: bool = True, watched: Sequence[str] = ()
    ) -> dict[str, NamedRun]:
        outcome = self.run(tree, steps, reuse=reuse, watched=watched)
        return {step.command: judged(outcome.by_command.get(step.command, outcome.runs[0])) for step in steps}

    def retry(self, tree: str, steps: Sequence[CheckStep], runs: Mapping[str, NamedRun]) -> dict[str, NamedRun]:
        """`runs`, with a new result for each that failed. All steps run, since one may build what the next needs."""
        second = self.by_command(tree, steps, reuse=False)
        return {command: run if run.ok else second[command] for command, run in runs.items()}

    def _key(self, tree: str, steps: Sequence[CheckStep], stops: bool, watched: Sequence[str]) -> str:
        trees = self.fresh.trees
        what = [(step.command, step.named, step.selection) for step in steps], stops, watched
        return inputs_of_run(
            trees.mirror, trees.sandbox, tree, self.fresh.setup, (what, trees.config.evidence.test_report)
        ).key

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
            named = result.command in self.narrowable
            steps[result.command] = CheckStep(
                command=result.command, seconds=patience_for(result), named=named, selection=(named and only) or None
            )
        return list(steps.values())

    @property
    def _width(self) -> int:
        is_remote = goes_to_workers(self.fresh.config, self.fresh.mirror, self.head)
        return (self.fresh.config.evidence.parallel or _MOST_REMOTE) if is_remote else self.fresh.width
