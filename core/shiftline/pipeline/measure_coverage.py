"""Finding the changed lines that no test runs. They go back to the developer once."""

from shiftline.evidence.coverage.measuring import Measurement
from shiftline.evidence.summary import line_ranges
from shiftline.journal.events import LINE, OPERATOR, Event, Measured, SentBack
from shiftline.journal.evidence import Coverage
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.trees.installing import NeedsNetwork

_ADVICE = (
    "Add tests that run these lines and check what they do, or remove what the ticket does not need. If no test can "
    "reach them, hand in the work again and say why in the summary. The operator will read them first."
)


class MeasureCoverage(Stage):
    settings = (*COMMAND_SETTINGS, "evidence")

    def done(self, progress: Progress) -> bool:
        return progress.measured is not None

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built and progress.checked and progress.tested
        change = job.change(progress)
        written = progress.history.tests
        passing = [result.test.check for result in progress.tested.results if result.state == "passed"]
        files = written.files if written and passing else {}
        files = {path: text for path, text in files.items() if path not in progress.tested.taken}
        fresh = job.fresh_trees(change.base)
        try:
            coverage = Measurement(fresh, job.id, change, progress.checked.results, files, passing).carry_out()
        except NeedsNetwork as error:
            coverage = Coverage(unmeasured=error.paths, reason="set-up reads it, and cannot be repeated offline")
        # The operator's own commits are never sent back, nor is a change that release 0.1.0 has reviewed.
        sends_back = not (progress.history.sent_coverage or progress.built.by == OPERATOR or progress.reviewed)
        if not (coverage.uncovered and sends_back):
            return [Measured(ticket=job.id, commit=change.head, coverage=coverage)]
        detail = "\n".join([*line_ranges(coverage.uncovered), "", _ADVICE])
        return [
            Measured(ticket=job.id, commit=change.head, coverage=coverage, sent_back=True),
            SentBack(ticket=job.id, by=LINE, headline="no test runs some changed lines", detail=detail, free=True),
        ]
