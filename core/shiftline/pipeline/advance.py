"""Takes a ticket through the stages. The journal says where it stands, so a restart loses nothing."""

from dataclasses import replace
from functools import partial

from shiftline.config import Config
from shiftline.journal.events import OPERATOR, Built, Event, SentBack
from shiftline.journal.results.check import Checked
from shiftline.merging.carrying import carry
from shiftline.merging.repairs import stack_on_repair
from shiftline.pipeline.beside_checks import check_with_others
from shiftline.pipeline.escalation import NextModel
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import History, Progress, progress_of
from shiftline.pipeline.stage import Stage
from shiftline.pipeline.stages import STAGES
from shiftline.pipeline.stages.check import is_out_of_date
from shiftline.pipeline.stages.publish import Publish
from shiftline.trees.installing import NeedsNetwork
from shiftline.vault.lane import Lane
from shiftline.vault.tickets import TICKET_CHANGED


def advance(job: Job) -> None:
    """Run the first stage that is not done, again and again, until the ticket leaves its lane."""
    stages = (*STAGES, Publish(STAGES))
    while not job.superseded():
        replace(job, settings=tuple(Config.model_fields)).raise_if_stopped()
        if job.card.lane == Lane.BUILDING:
            stack_on_repair(job.vault, job.journal, job.config, job.ticket().card)
        progress = progress_of(job.journal, job.id)
        events: list[Event]
        if progress.built and progress.history.digest_for(progress.built.digest) != (digest := job.ticket().digest):
            events = [_after_edit(progress.built, progress.history, digest)]
        elif not (events := _restacked(job, progress)):
            if is_out_of_date(job, progress):
                progress = progress.without(Checked)
            stage = next(stage for stage in stages if not stage.done(progress) and stage.applies(job, progress))
            run = partial(_run, progress=progress)
            events = (
                check_with_others(stage, stages, job, progress, run) if stage.records is Checked else run(stage, job)
            )
        job.record(*events)


def _run(stage: Stage, job: Job, progress: Progress) -> list[Event]:
    job = replace(job, settings=stage.settings)
    try:
        return stage.run(job, progress)
    except NextModel:
        return []
    except NeedsNetwork as error:
        return stage.run_without_network(job, progress, error)


def _restacked(job: Job, progress: Progress) -> list[Event]:
    """The events that move a stacked change onto its parent, if that was reworked or merged since."""
    if not progress.built:
        return []
    change = job.change(progress)
    onto = job.parents_head() or (job.mirror.fetch_base() if change.parent else change.base)
    return [] if onto == change.base else carry(job.journal, job.trees, job.ticket(), change, onto)


def _after_edit(built: Built, history: History, digest: str) -> Event:
    """The event that sends an edited ticket back, or only has it checked again if the line just replaced criteria."""
    if any(
        (edit.before, edit.after) == (history.digest_for(built.digest), digest) for edit in history.criteria_changes
    ):
        return built.model_copy(update={"digest": digest})
    return SentBack(ticket=built.ticket, by=OPERATOR, headline=TICKET_CHANGED, blameless=True)
