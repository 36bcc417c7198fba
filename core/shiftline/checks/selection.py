"""Which tests a run is narrowed to, so that the likely ones go first and the whole suite runs as seldom as possible."""

from collections.abc import Iterable, Sequence

from shiftline.journal.evidence import CheckResult
from shiftline.journal.record import Record

# Below this many seconds, a check takes little longer than its runner takes to start.
WORTH_NARROWING_SECONDS = 3


class Selection(Record):
    """Tests to run. `tests` are the runner's ids. `files` maps a file to its selected functions, or to [] for all."""

    tests: list[str] = []
    files: dict[str, list[str]] = {}
    stop_early: bool = False

    def __bool__(self) -> bool:
        return bool(self.tests or self.files)

    def plus(self, tests: Iterable[str] = (), files: Iterable[str] = ()) -> "Selection":
        whole: dict[str, list[str]] = {path: [] for path in files}
        return self.model_copy(update={"tests": sorted({*self.tests, *tests}), "files": self.files | whole})


def is_worth_narrowing(green: Sequence[CheckResult]) -> bool:
    return any(result.seconds >= WORTH_NARROWING_SECONDS for result in green if not result.criterion)
