"""Which tests run each changed line of a ticket. It is kept in the state folder, and losing it costs only time."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from shiftline.disk import replace_file
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.journal.record import Record
from shiftline.log import ignoring
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.repo.mirror import Mirror

# This stands for an unknown test: the line ran on import, in another process, or under an untraced runner.
ANY_TEST = ""
Lines = dict[str, dict[int, list[str]]]


class TestMap(Record):
    """`lines` has no test for a line that none runs. Unless it is `complete`, it may lack some of a line's tests.

    If `head` is a rework of `earlier`, only the `affected` tests and the changed ones can tell the two apart.
    """

    base: str
    head: str
    lines: Lines
    seconds: dict[str, float]
    complete: bool
    earlier: str | None = None
    affected: list[str] = []

    def covering(self, path: str, lines: Iterable[int] | None = None) -> set[str]:
        known = self.lines.get(path, {})
        return {test for line in (known if lines is None else lines) for test in known.get(line, ())} - {ANY_TEST}

    def quickest(self, tests: Iterable[str], seconds: float) -> list[str]:
        """The quickest of `tests`, as many as fit in `seconds`."""
        chosen = []
        for test in sorted(tests, key=lambda test: (self.seconds.get(test, 0), test)):
            if (seconds := seconds - self.seconds.get(test, 0)) < 0:
                break
            chosen.append(test)
        return chosen


class Rework:
    """What is known of a change from the map of its earlier version."""

    def __init__(self, mirror: Mirror, earlier: TestMap, head: str) -> None:
        self.earlier = earlier
        self._edits = read_change(mirror.git, earlier.head, head)
        self._roles = FileRoles(mirror, earlier.base)

    def tests_of(self, path: str, line: int) -> list[str] | None:
        """The tests that ran a line before. None if the line is new."""
        old = _old_line(next((file for file in self._edits if file.path == path), None), line)
        return self.earlier.lines.get(path, {}).get(old or 0)

    @property
    def affected(self) -> set[str] | None:
        """Every test that ran a line which the rework touched. None if that is not known."""
        tests: set[str] = set()
        for file in self._edits:
            if self._roles.is_test(file.path) and holds_tests(file.path):
                continue
            known = self.earlier.lines.get(file.path, {})
            touched = _touched_lines(file)
            if not touched or file.paths[1:] or not known.keys() >= touched:
                return None
            tests.update(test for line in touched for test in known[line])
        return tests if self.earlier.complete and ANY_TEST not in tests else None


def load_map(mirror: Mirror, ticket: str, change: Change) -> TestMap | None:
    """The ticket's latest map, if that is for the same base."""
    with ignoring(FileNotFoundError, ValidationError, doing="read the map of a ticket's tests"):
        found = TestMap.model_validate_json(_file(mirror.state, ticket).read_bytes())
        return found if found.base == change.base and mirror.git.resolve(found.head) else None
    return None


def save_map(state: Path, ticket: str, test_map: TestMap) -> None:
    replace_file(_file(state, ticket), test_map.model_dump_json().encode())


def _file(state: Path, ticket: str) -> Path:
    return state / "results" / f"{ticket}.map"


def _touched_lines(file: File) -> set[int]:
    """The old lines that were replaced. For an insertion, they are the lines on both sides of it."""
    touched = set()
    for hunk in file.hunks:
        for before, row in zip((None, *hunk.rows), hunk.rows, strict=False):
            if row.sign == "-":
                touched.add(row.old)
            elif row.sign == "+" and (before is None or before.sign == " "):
                touched |= {row.old - 1, row.old}
    return touched


def _old_line(edit: File | None, line: int) -> int | None:
    shift = 0
    rows = [row for hunk in edit.hunks for row in hunk.rows] if edit else []
    for row in rows:
        if row.sign == "+" and row.new == line:
            return None
        if row.sign == "+" and row.new < line:
            shift -= 1
        elif row.sign == "-" and row.new <= line:
            shift += 1
    return line + shift
