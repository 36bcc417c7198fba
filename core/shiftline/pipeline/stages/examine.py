"""Trying a change's tests on the base, and the change without each of its hunks."""

from shiftline.evidence.proof.examination import Examination
from shiftline.journal.events import Event
from shiftline.journal.evidence import Proof
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.journal.results.migration import Migrated
from shiftline.log import log
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.trees.installing import NeedsNetwork

_MOST_EARLIER = 5


class Examine(Stage):
    records = Examined
    settings = (*COMMAND_SETTINGS, "evidence")

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        earlier = [event.commit for event in job.journal.events(Examined, ticket=job.id, last=_MOST_EARLIER)][::-1]
        fresh = job.fresh_trees(change.base)
        checked, words = progress.result(Checked), job.operators_words()
        return [Examination(fresh, change.base, checked, earlier, job.kinds(change), words).carry_out()]

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        log.info("%s cannot be tried against the base: %s", job.id, error)
        change = job.change(progress)
        needs_proof = job.kinds(change).needs_a_failing_test
        return [
            Examined(
                ticket=job.id, commit=change.head, proof=Proof(), marks=[], needs_proof=needs_proof, needed_network=True
            )
        ]

    def result(self, job: Job, progress: Progress) -> Examined:
        """An old test that fails on a migration's schema is reported there, and is not flagged as weakened too."""
        migrated = progress.find(Migrated)
        shown = migrated.old_code.failing if migrated else []
        return progress.result(Examined).model_copy(update={"shown_above": shown})
