"""What the diff alone says about a refactor."""

from collections.abc import Iterator, Sequence

from shiftline.evidence.formatting import is_only_formatted
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.journal.evidence import Kinds
from shiftline.journal.record import Record
from shiftline.repo.diff import File


class RefactorParts(Record):
    """The paths of a refactor. `formatted` keep their syntax trees, and `rewritten` need tests and inputs."""

    formatted: list[str]
    rewritten: list[str]
    edited_tests: list[str]

    def obstacles(self) -> Iterator[str]:
        if self.edited_tests:
            yield "it is a refactor, and changes a test that was there before"


def parts_of(files: Sequence[File], roles: FileRoles, kinds: Kinds) -> RefactorParts:
    code = [file for file in files if file.path in kinds.paths("refactor")]
    formatted = [file.path for file in code if is_only_formatted(file)]
    tests = [file for file in files if file.old and roles.is_test(file.old.path)]
    return RefactorParts(
        formatted=formatted,
        rewritten=[file.path for file in code if file.path not in formatted],
        edited_tests=[file.paths[0] for file in tests if not is_only_formatted(file)],
    )
