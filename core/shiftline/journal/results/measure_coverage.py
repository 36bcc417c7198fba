"""Which changed lines the tests run."""

from collections.abc import Iterator

from shiftline.amounts import first_few
from shiftline.journal.evidence import Coverage
from shiftline.journal.results.base import StageFinished, Statement


class Measured(StageFinished, name="Measured"):
    coverage: Coverage
    sent_back: bool = False

    def obstacles(self) -> Iterator[str]:
        if self.coverage.uncovered:
            yield "no test runs some of its lines"
        if self.coverage.failed:
            yield "its coverage could not be measured"

    def gaps(self) -> Iterator[Statement]:
        if unmeasured := self.coverage.unmeasured:
            yield first_few(unmeasured), f"coverage not measured: {self.coverage.reason}"
