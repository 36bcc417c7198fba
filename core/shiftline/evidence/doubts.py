"""Hunks that raise no flag, and that no run of the checks can vouch for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from shiftline.evidence.change import LINK, File, Hunk
from shiftline.evidence.roles import Roles
from shiftline.evidence.weakening import doubts_about_tests
from shiftline.journal.evidence import Colour

IDLE_TESTS = "these tests pass without the change"
_SILENCES = re.compile(
    r"#\s*(noqa|nosec|type: ?ignore|pragma: no cover|pylint: ?disable|pyright: ?ignore|rubocop:disable)"
    r"|eslint-disable|@ts-(ignore|expect-error)|//\s*nolint|#\[allow\(|@SuppressWarnings|shellcheck disable"
)
_INVISIBLE = re.compile("[\x00\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]|\r(?!$)")


def doubts_about(files: list[File], roles: Roles, tests: Mapping[str, Colour]) -> dict[tuple[str, int], list[str]]:
    """What to tell the reader of each, by its path and line. `tests` are the changed test files on the base."""
    found = defaultdict(list)
    for doubt in doubts_about_tests(files, roles):
        if not doubt.weakens:
            found[doubt.file.path, doubt.hunk.line].append(doubt.text)
    for file in files:
        idle = tests.get(file.path) == "green" and "red" in tests.values() and file.old is None
        found[file.path, file.hunks[0].line] += [*_of_file(file), *[IDLE_TESTS] * idle]
        for hunk in file.hunks:
            found[file.path, hunk.line] += _of_hunk(hunk)
    return found


def _of_file(file: File) -> Iterator[str]:
    if file.binary:
        yield "binary: it cannot be shown"
    if file.new and file.new.mode == LINK:
        yield "a symbolic link"
    elif file.old and file.new and file.old.mode != file.new.mode:
        yield "its mode changes"


def _of_hunk(hunk: Hunk) -> Iterator[str]:
    for pattern, text in ((_SILENCES, "it silences a checker"), (_INVISIBLE, "it holds invisible characters")):
        added, removed = (sum(bool(pattern.search(r.text)) for r in hunk.rows if r.sign == sign) for sign in "+-")
        if added > removed:
            yield text
