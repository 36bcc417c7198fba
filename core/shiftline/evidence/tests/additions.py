"""Whether a change to tests only adds to them."""

import re
from collections.abc import Iterator, Sequence

from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.evidence.tests.weakening_by_text import adds_a_test
from shiftline.journal.evidence import NEVER_BY_RULE, Kinds
from shiftline.repo.diff import File

_IMPORT = re.compile(r"\s*(import|from|use|using)\s")


def tests_to_try(files: Sequence[File], roles: FileRoles, kinds: Kinds) -> list[File]:
    """The test files that must be seen to run, and to pass repeatedly.

    Tests that come with a translation, say, get no easier way in. Those of `behavior` are tried by its proof.
    """
    tests = [file for file in files if roles.is_test(file.path)]
    if kinds.names == ["tests"]:
        return tests
    if kinds.needs_a_failing_test or kinds.names[0] in NEVER_BY_RULE:
        return []
    cases = (file for file in tests if file.new and holds_tests(file.path))
    return [file for file in cases if not file.old or any(adds_a_test(file, hunk) for hunk in file.hunks)]


def obstacles_in_tests(files: Sequence[File], roles: FileRoles) -> Iterator[str]:
    """Why a change to tests is more than an addition."""
    tests = [file for file in files if roles.is_test(file.path)]
    for file in (file for file in tests if file.old):
        if not file.new or len(file.paths) > 1 or file.binary or _removes_code(file):
            yield f"it changes or removes what was in {file.paths[0]}"
        elif not holds_tests(file.path):
            yield f"it changes {file.path}, which other tests may use"
    if not any(file.new and holds_tests(file.path) for file in tests):
        yield "it adds no test"


def _removes_code(file: File) -> bool:
    """A line that comes back as it was is not removed, nor is an import that the same hunk writes anew."""
    for hunk in file.hunks:
        added = file.code(hunk, "+")
        imports = any(map(_IMPORT.match, added))
        if any(line not in added and not (imports and _IMPORT.match(line)) for line in file.code(hunk, "-")):
            return True
    return False
