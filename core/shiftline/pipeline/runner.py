"""Runs a job, and turns each way in which it can stop into a request, a wait or nothing."""

import time
from functools import partial

from shiftline.agents.stops import GaveUp, NeedsOperator
from shiftline.disk import raise_if_disk_full
from shiftline.engine.cron import delay_after
from shiftline.engine.queue import day_cause, spend_cause
from shiftline.errors import Interrupted, Later, SharedFailure, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, PauseSet, Postponed, RunEnded, RunSuspended
from shiftline.journal.opening import open_request
from shiftline.lifecycle.moves import block_ticket
from shiftline.log import ignoring
from shiftline.models.budget import BudgetReached
from shiftline.models.failures import Misconfigured, ModelDeclined
from shiftline.pipeline.advance import advance
from shiftline.pipeline.job import Job
from shiftline.policy.rules import apply_rules
from shiftline.requests.types.day_budget import DayBudget
from shiftline.requests.types.failure import FailedWork
from shiftline.requests.types.model_unusable import ModelUnusable
from shiftline.requests.types.ticket_budget import TicketBudget
from shiftline.sandbox.live_output import showing_output
from shiftline.vault.history import VaultBusy


def work(job: Job) -> None:
    """Advance the job, and record why it stopped. Disk errors go to the engine, since they cannot be recorded."""
    with ignoring(Interrupted, doing=f"record why the work on {job.id} stopped"):
        try:
            with showing_output(job.vault.output, job.id):
                advance(job)
        except (ShiftlineError, NeedsOperator, Interrupted) as stop:
            if isinstance(stop, ShiftlineError) and not isinstance(stop, GaveUp):
                raise_if_disk_full(stop, job.trees.state, job.vault.root)
            if not job.superseded():
                _handle(job, stop)


def fail(job: Job, title: str, detail: str = "") -> None:
    """Block the ticket on a request that says what went wrong."""
    run = _live_run(job)
    request = FailedWork(ticket=job.id, cause=f"failure:{job.id}", title=title, detail=detail)
    ended = RunEnded(ticket=job.id, run=run.id, outcome="failed", reason=title) if run else None
    block_ticket(job.vault, job.journal, job.card, request, ended)


def _handle(job: Job, stop: Exception) -> None:
    journal = job.journal
    block = partial(block_ticket, job.vault, journal, job.card)
    if run := _live_run(job):
        reason = "waits for the operator" if isinstance(stop, NeedsOperator) else str(stop)
        journal.append(RunSuspended(ticket=job.id, run=run.id, reason=reason))
    match stop:
        case Interrupted():
            pass
        case NeedsOperator():
            with job.vault.locked():
                block(stop.request)
                # The rules are applied at once, so that nobody is notified of an install that a rule approves.
                apply_rules(job.vault, journal, job.config)
        case BudgetReached(allowance=more) if more.scope == "day":
            cause = day_cause(journal, job.config)
            open_request(journal, DayBudget(cause=cause, title=str(stop), allowance=more))
        case BudgetReached(allowance=more):
            cause = spend_cause(job.config, more)
            # A feature's tickets share the request, so moving one of them must not void it.
            ticket = None if more.scope == "feature" else job.id
            block(TicketBudget(ticket=ticket, cause=cause, title=str(stop), allowance=more))
        case Misconfigured():
            advice = f"{stop.remedy} Keys are in {job.config.clock.env_file}. `shiftline doctor` tries the model."
            with journal.transaction():
                request = open_request(journal, ModelUnusable(title=str(stop), detail=advice))
                if not views.pause(journal):
                    journal.append(PauseSet(paused=True, by=LINE, reason=f"the model cannot be used ({request})"))
        case ModelDeclined():
            fail(job, str(stop), "Nothing in that reply was run. Reword the ticket, or give the agent a `fallback`.")
        case SharedFailure():
            block(FailedWork(cause=stop.cause, title=str(stop), detail=stop.detail))
        case Later() | VaultBusy():
            _postpone(job, str(stop), stop.until if isinstance(stop, Later) else None)
        case _:
            fail(job, str(stop), stop.detail if isinstance(stop, GaveUp) else "")


def _postpone(job: Job, reason: str, until: float | None) -> None:
    earlier = job.journal.events(Postponed, ticket=job.id, after=max(job.epoch or 0, job.last_at(Built)), last=20)
    until = until or time.time() + delay_after(len(earlier))
    job.journal.append(Postponed(ticket=job.id, until=until, reason=reason, config=job.config.digest))


def _live_run(job: Job) -> views.Run | None:
    """The run that failed: prefer a running one, then one that is not the tester's."""
    live = [run for run in views.runs(job.journal, ticket=job.id) if run.live]
    return max(live, key=lambda run: (run.state == "running", not run.role.tests), default=None)
