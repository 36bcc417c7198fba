"""Narrows a run to the tests that a change adds or edits."""

from collections.abc import Sequence

from shiftline.checks.selection import Selection
from shiftline.ecosystems import ecosystem_of
from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.tests.parsed import parse_tests
from shiftline.evidence.tests.weakening import own_tests
from shiftline.repo.diff import File


def own_selection(test_files: Sequence[File]) -> Selection:
    cases = [file for file in test_files if file.new and holds_tests(file.path)]
    return Selection(files={file.path: own_tests(file) if _is_selected_by_name(file) else [] for file in cases})


def _is_selected_by_name(file: File) -> bool:
    """Whether to select this file's tests by name. A runner that knows only names cannot select a suite's method."""
    if not (file.new and ecosystem_of(file.path).suites.by_name):
        return bool(file.old)
    parsed = parse_tests(file.path, file.new.content)
    return bool(parsed and all(test.name == test.title for test in parsed.tests))
