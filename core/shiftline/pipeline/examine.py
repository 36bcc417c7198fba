"""Trying a change's tests on the base, and the change without each of its hunks."""

from shiftline.evidence.proof.examination import Examination
from shiftline.journal.events import Event, Examined
from shiftline.journal.evidence import Proof
from shiftline.log import log
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.trees.installing import NeedsNetwork


class Examine(Stage):
    settings = (*COMMAND_SETTINGS, "evidence")

    def done(self, progress: Progress) -> bool:
        return progress.examined is not None

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.checked
        base = job.change(progress).base
        earlier = job.journal.latest(Examined, job.id)
        try:
            return [Examination(job.fresh_trees(base), base, progress.checked, earlier).carry_out()]
        except NeedsNetwork as error:
            log.info("%s is unproven, since its tests cannot be tried on the base: %s", job.id, error)
            return [Examined(ticket=job.id, commit=progress.checked.commit, proof=Proof(), marks=[])]
