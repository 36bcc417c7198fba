"""Trying a change's tests on the base, and the change without each of its hunks."""

from shiftline.evidence.proof.examination import Examination
from shiftline.journal.events import Event
from shiftline.journal.evidence import Proof
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.log import log
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.trees.installing import NeedsNetwork


class Examine(Stage):
    records = Examined
    settings = (*COMMAND_SETTINGS, "evidence")

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        earlier = job.journal.latest(Examined, job.id)
        fresh = job.fresh_trees(change.base)
        checked, words = progress.result(Checked), job.operators_words()
        return [Examination(fresh, change.base, checked, earlier, job.kinds(change), words).carry_out()]

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        log.info("%s is unproven, since its tests cannot be tried on the base: %s", job.id, error)
        return [Examined(ticket=job.id, commit=progress.result(Checked).commit, proof=Proof(), marks=[])]
