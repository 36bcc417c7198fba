"""What every stage has."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shiftline.journal.events import Event
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress

# The config's tables that decide what a sandboxed command does, and those that also shape an agent's run.
COMMAND_SETTINGS = ("product", "services", "checks", "boundary")
AGENT_SETTINGS = (*COMMAND_SETTINGS, "models", "budget", "context", "memory", "outside", "browser")


class Stage(ABC):
    # An edit of one of these tables restarts the stage. Any other edit applies from the next stage.
    settings: ClassVar[tuple[str, ...]] = COMMAND_SETTINGS

    @abstractmethod
    def done(self, progress: Progress) -> bool:
        """Whether the ticket is past this stage."""

    @abstractmethod
    def run(self, job: Job, progress: Progress) -> list[Event]:
        """Returns the events that record the result. The change to work on is `job.change(progress)`."""
