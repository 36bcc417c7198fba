"""Running the stages that need no result of the checks beside a slow suite, which often leaves a core idle."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shiftline.checks.named_runs import FreshTrees
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal.events import Event
from shiftline.journal.evidence import failures
from shiftline.journal.results.check import Checked
from shiftline.log import ignoring
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage
from shiftline.pipeline.stages.check import has_a_slow_suite


def check_with_others(
    check: Stage, stages: Sequence[Stage], job: Job, progress: Progress, run: Callable[[Stage, Job], list[Event]]
) -> list[Event]:
    """The events of `check`. If the checks pass, those of the first stage that ran beside them follow."""
    other = next((stage for stage in stages if stage.beside_checks and not stage.done(progress)), None)
    if not (other and job.trees.sandbox.has_own_ports and has_a_slow_suite(job)):
        return run(check, job)

    def run_other(fresh: FreshTrees) -> list[Event]:
        return run(other, replace(job, is_abandoned=fresh.cancelled))

    fresh = job.fresh_trees(job.change(progress).base)
    if fresh.width == 1:
        return run(check, job)
    with fresh.meanwhile(run_other, at_once=True) as waiting:
        events = run(check, job)
        if not (len(events) == 1 and isinstance(events[0], Checked)) or failures(events[0].results):
            return events
        # The checks' result must not be lost with the other stage, which then runs again in its turn.
        with ignoring(ShiftlineError, Interrupted, doing="run a stage beside the checks"):
            return [*events, *waiting()]
    return events
