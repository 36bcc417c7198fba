"""The base class of the stages."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from shiftline.journal.events import LINE, OPERATOR, Event, SentBack
from shiftline.journal.evidence import ChangeKind
from shiftline.journal.results.base import StageFinished, StageResult
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.trees.installing import NeedsNetwork

# The config's tables that decide what a sandboxed command does, and those that also shape an agent's run.
COMMAND_SETTINGS = ("product", "services", "checks", "boundary")
AGENT_SETTINGS = (*COMMAND_SETTINGS, "models", "budget", "context", "memory", "outside", "browser")
_MOST_ROUNDS = 2
_ADVICE = "Fix these. If one is right as it is, hand in the work again and say why in the summary."


class Stage(ABC):
    """A step of a ticket's way to its merge request. Most stages need only `records` and `run`."""

    # The event that records its result on a commit.
    records: ClassVar[type[StageFinished] | None] = None
    # The kind of change whose evidence it gathers. It is skipped for a change without that kind.
    kind: ClassVar[ChangeKind | None] = None
    # An edit of one of these tables restarts the stage. Any other edit applies from the next stage.
    settings: ClassVar[tuple[str, ...]] = COMMAND_SETTINGS
    # Whether it needs nothing but the commit, and so may run while a slow suite does.
    beside_checks: ClassVar[bool] = False

    @abstractmethod
    def run(self, job: Job, progress: Progress) -> list[Event]:
        """Returns the events to record: its result, or a `SentBack`. The change is `job.change(progress)`."""

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        """What to record if `run` needed a tree that cannot be set up offline. By default the ticket is blocked."""
        raise error

    def applies(self, job: Job, progress: Progress) -> bool:
        return self.kind is None or self.kind in job.kinds(job.change(progress)).names

    def done(self, progress: Progress) -> bool:
        """Whether the ticket is past this stage."""
        return self.records in progress.results

    def result(self, job: Job, progress: Progress) -> StageResult | None:
        """The stage's result for the merge request. It is called once all stages are done."""
        return progress.find(self.records) if self.records and self.applies(job, progress) else None


def with_faults_sent_back(
    job: Job, progress: Progress, result: StageFinished, headline: str, faults: Sequence[str]
) -> list[Event]:
    """The events for a `result`. Its `faults` go back to the developer twice at most, and then on to the operator.

    They also go on if the developer hands in the same commit again, or the commits are the operator's own.
    """
    assert progress.built
    rounds = [back for back in job.journal.events(SentBack, ticket=job.id) if back.headline == headline]
    is_repeated = any(earlier.commit == result.commit for earlier in job.journal.events(type(result), ticket=job.id))
    if not faults or is_repeated or len(rounds) >= _MOST_ROUNDS or progress.built.by == OPERATOR:
        return [result]
    detail = "\n".join([*faults, "", _ADVICE])
    return [result, SentBack(ticket=job.id, by=LINE, headline=headline, detail=detail, free=True)]
