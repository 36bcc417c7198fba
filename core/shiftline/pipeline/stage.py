"""The base class of the stages."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shiftline.journal.events import Event
from shiftline.journal.results.base import StageFinished, StageResult
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.trees.installing import NeedsNetwork

# The config's tables that decide what a sandboxed command does, and those that also shape an agent's run.
COMMAND_SETTINGS = ("product", "services", "checks", "boundary")
AGENT_SETTINGS = (*COMMAND_SETTINGS, "models", "budget", "context", "memory", "outside", "browser")


class Stage(ABC):
    """A step of a ticket's way to its merge request. Most stages need only `records` and `run`."""

    # The event that records its result on a commit.
    records: ClassVar[type[StageFinished] | None] = None
    # An edit of one of these tables restarts the stage. Any other edit applies from the next stage.
    settings: ClassVar[tuple[str, ...]] = COMMAND_SETTINGS

    @abstractmethod
    def run(self, job: Job, progress: Progress) -> list[Event]:
        """Returns the events to record: its result, or a `SentBack`. The change is `job.change(progress)`."""

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        """What to record if `run` needed a tree that cannot be set up offline. By default the ticket is blocked."""
        raise error

    def done(self, progress: Progress) -> bool:
        """Whether the ticket is past this stage."""
        return self.records in progress.results

    def result(self, job: Job, progress: Progress) -> StageResult | None:
        """The stage's result for the merge request. It is called once all stages are done."""
        return progress.result(self.records) if self.records else None
