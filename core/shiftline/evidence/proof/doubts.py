"""Hunks that raise no flag, and that no run of the checks can vouch for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from shiftline.ecosystems import any_of
from shiftline.evidence.flags.guards import altered_checks, removed_guards
from shiftline.evidence.kinds.documents import is_illustration, is_spare
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.tests.asked_values import asked_values, with_asked_values
from shiftline.evidence.tests.weakening import doubts_about_tests
from shiftline.git.objects import LINK
from shiftline.journal.evidence import Colour
from shiftline.repo.diff import File, Hunk

IDLE_TESTS = "these tests pass without the change"
_SILENCES = re.compile(any_of(lambda ecosystem: ecosystem.code.silences_line))
_INVISIBLE = re.compile("[\x00\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]|\r(?!$)")


def doubts_about(
    files: list[File], roles: FileRoles, tests: Mapping[str, Colour], words: str = ""
) -> dict[tuple[str, int], list[str]]:
    """Notes for the reader, by each hunk's path and line. `tests` has each changed test file's result on the base.

    `words` are the operator's own, which may ask for an assertion's new value.
    """
    found = defaultdict(list)
    hunks = {file.path: file.hunks for file in files}
    for doubt in doubts_about_tests(
        [with_asked_values(file, asked_values(file, roles, words)) for file in files], roles
    ):
        if not doubt.weakens:
            hunk = hunks[doubt.file.path][doubt.file.hunks.index(doubt.hunk)]
            found[doubt.file.path, hunk.line].append(doubt.text)
    for guard in removed_guards(files, roles):
        if not guard.about_access:
            found[guard.file.path, guard.hunk.line].append(guard.text)
    for file, hunk, condition in altered_checks(files, roles):
        if not found[file.path, hunk.line]:
            found[file.path, hunk.line].append(f"it changes or removes the check `{condition}`")
    for file in files:
        found[file.path, file.hunks[0].line] += () if is_spare(file, files, roles) else _of_file(file, roles, tests)
        for hunk in file.hunks:
            found[file.path, hunk.line] += _of_hunk(hunk)
            if file.path.endswith(".py") and _removes_an_example(hunk):
                found[file.path, hunk.line].append("it changes an example in a docstring")
    return found


def _of_file(file: File, roles: FileRoles, tests: Mapping[str, Colour]) -> Iterator[str]:
    if file.binary and not is_illustration(file, roles):
        yield "binary: it cannot be shown"
    if file.new and file.new.mode == LINK:
        yield "a symbolic link"
    elif file.old and file.new and file.old.mode != file.new.mode:
        yield "its mode changes"
    if roles.is_generated_by_name_alone(file):
        yield "a new file, which only its name marks as generated"
    if tests.get(file.path) == "green" and "red" in tests.values() and file.old is None:
        yield IDLE_TESTS


def _removes_an_example(hunk: Hunk) -> bool:
    """Whether the hunk removes a doctest's prompt, or the line of output right after a prompt."""
    old = [row for row in hunk.rows if row.sign in "- "]
    prompts = [row.text.lstrip().startswith(">>> ") for row in old]
    return any(row.sign == "-" and any(prompts[max(number - 1, 0) : number + 1]) for number, row in enumerate(old))


def _of_hunk(hunk: Hunk) -> Iterator[str]:
    for pattern, text in ((_SILENCES, "it silences a checker"), (_INVISIBLE, "it holds invisible characters")):
        added, removed = (sum(bool(pattern.search(r.text)) for r in hunk.rows if r.sign == sign) for sign in "+-")
        if added > removed:
            yield text
