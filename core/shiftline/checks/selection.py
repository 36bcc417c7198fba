"""Which tests a run is narrowed to, so that the likely ones go first and the whole suite runs as seldom as possible."""

from collections.abc import Iterable, Sequence

from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.tests.parsed import parse_tests
from shiftline.evidence.tests.weakening import own_tests
from shiftline.journal.evidence import CheckResult
from shiftline.journal.record import Record
from shiftline.repo.diff import File

# Below this many seconds, a check takes little longer than its runner takes to start.
WORTH_NARROWING_SECONDS = 3


class Selection(Record):
    """`tests` are the runner's own ids. `files` gives a file's selected functions, or none to select all of it."""

    tests: list[str] = []
    files: dict[str, list[str]] = {}
    stop_early: bool = False

    def __bool__(self) -> bool:
        return bool(self.tests or self.files)

    def plus(self, tests: Iterable[str] = (), files: Iterable[str] = ()) -> "Selection":
        whole: dict[str, list[str]] = {path: [] for path in files}
        return self.model_copy(update={"tests": sorted({*self.tests, *tests}), "files": self.files | whole})

    @property
    def go_names(self) -> list[str]:
        """Go selects by name alone, so it is narrowed only where each file's names are known."""
        names = [names for path, names in self.files.items() if path.endswith("_test.go")]
        return [name for own in names for name in own] if all(names) else []


def own_selection(test_files: Sequence[File]) -> Selection:
    """The tests that a change adds or edits."""
    cases = [file for file in test_files if file.new and holds_tests(file.path)]
    is_named = {file.path: _is_selected_by_name(file) for file in cases}
    return Selection(files={file.path: own_tests(file) if is_named[file.path] else [] for file in cases})


def _is_selected_by_name(file: File) -> bool:
    """Go selects a suite's method only under the name of the function that runs the suite, which may be anywhere."""
    if not (file.new and file.path.endswith(".go")):
        return bool(file.old)
    parsed = parse_tests(file.path, file.new.content)
    return bool(parsed and all(test.name == test.title for test in parsed.tests))


def is_worth_narrowing(green: Sequence[CheckResult]) -> bool:
    return any(result.seconds >= WORTH_NARROWING_SECONDS for result in green if not result.criterion)
