"""Naming the merge that brought the fault which a change fixes."""

from collections.abc import Iterator

from shiftline.amounts import first_few
from shiftline.errors import ShiftlineError
from shiftline.evidence.proof.tracing import HeldMerge, Tracer
from shiftline.evidence.proof.trials import Trials
from shiftline.journal.events import Event, FixTraced, Merged
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.log import ignoring
from shiftline.merging.history import holders, merged_change
from shiftline.merging.traces import merge_named, merge_words, record_trace, trace_of
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.rows import CardRow, Span


class Traced(StageFinished, name="Traced"):
    """`found` is the merge at which the change's tests begin to fail, and `named` the one that its ticket names.

    `outside` is that commit if it is no merge of the line's. `cut_short` says why the search did not finish.
    """

    found: FixTraced | None = None
    named: FixTraced | None = None
    outside: str = ""
    cut_short: str = ""

    def rows(self) -> Iterator[CardRow]:
        yield CardRow("Caused by", list(self._lines()))

    def _lines(self) -> Iterator[list[Span]]:
        if found := self.found:
            verbs = "pass before it and fail" if found.tests[1:] else "passes before it and fails"
            yield [(merge_words(found), "bold yellow"), (f": {first_few(found.tests, 2)} {verbs} after it", "")]
        if (named := self.named) and not (found and found.ticket == named.ticket):
            yield [(merge_words(named), "bold yellow"), (", as the ticket says", "")]
        if self.outside:
            yield [(f"commit {self.outside[:7]}, which the line did not merge", "")]
        if self.cut_short:
            yield [(f"? the search for an earlier merge was cut short: {self.cut_short}", "dim")]


class TraceFix(Stage):
    records = Traced
    settings = (*COMMAND_SETTINGS, "evidence")

    def applies(self, job: Job, progress: Progress) -> bool:
        examined = progress.find(Examined)
        return bool(examined and examined.proof.by_test and not examined.flaky and job.journal.latest(Merged))

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        result = Traced(ticket=job.id, commit=change.head)
        merges = [HeldMerge(merged, merged_change(merged), at) for merged, at in holders(job.journal, job.mirror)]
        if not merges:
            return [result]
        trials = Trials(job.fresh_trees(change.base), change.base, change.head, progress.result(Checked).results)
        origin = Tracer(trials, progress.result(Examined).proof, merges, trials.seconds).trace()
        if found := origin.merged and trace_of(job.id, origin.merged, origin.tests):
            record_trace(job.journal, found)
        return [result.model_copy(update={"found": found, "outside": origin.outside, "cut_short": origin.cut_short})]

    def result(self, job: Job, progress: Progress) -> Traced | None:
        """Nothing for a change that is no fix, as most are."""
        result = progress.find(Traced) or Traced(ticket=job.id, commit=job.change(progress).head)
        if named := job.ticket().card.caused_by:
            with ignoring(ShiftlineError, doing=f"find the merge that {job.id} names"):
                merged = merge_named(job.journal, job.vault.board(), named)
                result = result.model_copy(update={"named": trace_of(job.id, merged)})
        return result if result.found or result.named or result.outside or result.cut_short else None
