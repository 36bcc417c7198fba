"""Tests that a change removes, skips, loosens or leaves with nothing to assert."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice

from shiftline.ecosystems import ecosystem_of
from shiftline.ecosystems.common.assertions import Assertion
from shiftline.ecosystems.common.nodes import lines_of, walk
from shiftline.ecosystems.common.syntax import Strength
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests, is_snapshot
from shiftline.evidence.syntax import parse
from shiftline.evidence.tests.parsed import ParsedFile, ParsedTest, parse_tests
from shiftline.evidence.tests.weakening_by_text import Doubt, doubts_from_text, redefines_silently
from shiftline.repo.diff import File, Hunk, Version

_NO_FILE = ParsedFile([], [], frozenset())
_RENAMED_ABOVE = 0.6
_MOST_COMPARISONS = 2500


def doubts_about_tests(files: list[File], roles: FileRoles) -> Iterator[Doubt]:
    """Find what the change does to tests: by syntax tree where the language has a grammar, and otherwise by text."""
    tests = [file for file in files if any(map(roles.is_test, file.paths)) or ecosystem_of(file.path).suites.in_source]
    parsed = [file for file in tests if all(parse_tests(side.path, side.content) for side in file.sides)]
    for file in tests:
        old, new = file.old, file.new
        if old and new and _is_collected(old, roles) and not (_is_collected(new, roles) and _kind(old) == _kind(new)):
            yield Doubt(file, file.hunks[0], f"{old.path} is renamed so that it may not run", True)
    snapshots = [file for file in tests if is_snapshot(file.sides[0].path)]
    for file in snapshots:
        if file.old and (not file.new or file.old.oid != file.new.oid):
            # A new test adds to a snapshot, and takes nothing from it.
            hunks = (hunk for hunk in file.hunks if not hunk.rows or any(row.sign == "-" for row in hunk.rows))
            yield from (
                Doubt(file, hunk, "the recorded output of a test is changed", True) for hunk in islice(hunks, 1)
            )
    yield from doubts_from_text([file for file in tests if file not in parsed and file not in snapshots], roles)
    arrivals = [test for file in parsed for test in _newly_named_tests(file)]
    for file in parsed:
        found = list(_about_file(file, arrivals))
        yield from found
        judged = [doubt.hunk for doubt in found if doubt.weakens or "asserts nothing" not in doubt.text]
        for hunk in file.hunks:
            if hunk not in judged and _edits_a_test(file, hunk):
                yield Doubt(file, hunk, "it changes an existing test")


def own_tests(file: File) -> list[str]:
    """The titles of the tests that a change adds to this file or edits in it."""
    changed = {row.new for hunk in file.hunks for row in hunk.rows if row.sign in "+-"}
    return [test.title for test in _parsed(file.new).tests if not changed.isdisjoint(test.lines)]


def _is_collected(side: Version, roles: FileRoles) -> bool:
    return roles.is_test(side.path) and holds_tests(side.path)


def _kind(side: Version) -> str:
    return side.path.rpartition(".")[2].replace("ts", "js")


def _parsed(side: Version | None) -> ParsedFile:
    return (side and parse_tests(side.path, side.content)) or _NO_FILE


def _newly_named_tests(file: File) -> list[ParsedTest]:
    known = {test.name for test in _parsed(file.old).tests}
    return [test for test in _parsed(file.new).tests if test.name not in known]


def _about_file(file: File, arrivals: list[ParsedTest]) -> Iterator[Doubt]:
    """Doubts about one file. `arrivals` are the change's newly named tests; a renamed or moved test is removed."""
    old, new = _parsed(file.old), _parsed(file.new)
    if file.old and not file.new and not old.tests and holds_tests(file.old.path):
        yield Doubt(file, file.hunks[0], "a test file is deleted", True)
    namesakes: dict[str, list[ParsedTest]] = {}
    for test in new.tests:
        namesakes.setdefault(test.name, []).append(test)
    for before in old.tests:
        same = namesakes.get(before.name)
        after = same.pop(0) if same else _successor(before, arrivals, len(old.tests))
        if after is None:
            yield Doubt(file, _hunk_at(file, before.lines, None), f"{before.title} is removed", True)
        elif verdict := _compared(before, after):
            yield Doubt(file, _hunk_at(file, before.lines, after.lines), *verdict)
    if verdict := _assertions_compared("a helper", old.other_assertions, new.other_assertions, moved_to=new.tests):
        lines = [line for found in old.other_assertions for line in found.lines]
        yield Doubt(file, _hunk_at(file, lines, None), *verdict)
    yield from _about_new_tests(file, old, new)


def _about_new_tests(file: File, old: ParsedFile, new: ParsedFile) -> Iterator[Doubt]:
    before, after = (Counter(test.name for test in side.tests) for side in (old, new))
    for test in new.tests:
        hunk = _hunk_at(file, [], test.lines)
        if redefines_silently(file) and after[test.name] > max(before[test.name], 1):
            yield Doubt(file, hunk, f"{test.title} is defined twice, so one of them never runs", True)
        elif test.name in before:
            continue
        elif test.focused:
            yield Doubt(file, hunk, f"only {test.title} runs", True)
        elif test.skips:
            yield Doubt(file, hunk, "a new test may be skipped")
        elif test.is_circular:
            yield Doubt(file, hunk, f"{test.title} compares two results of the same call")
        elif not any(found.strength for found in test.assertions) and not test.calls & new.checkers:
            yield Doubt(file, hunk, f"{test.title} asserts nothing that could fail")


def _successor(test: ParsedTest, arrivals: list[ParsedTest], old_tests: int) -> ParsedTest | None:
    """The test under another name or in another file, if it is still much the same."""
    found = next((other for other in arrivals if other.words == test.words), None)
    found = found or next((other for other in arrivals if other.title == test.title), None)
    if not found and arrivals and len(arrivals) * old_tests <= _MOST_COMPARISONS:
        likeness = [SequenceMatcher(None, test.words[:500], other.words[:500]).ratio() for other in arrivals]
        found = arrivals[likeness.index(max(likeness))] if max(likeness) > _RENAMED_ABOVE else None
    if found:
        arrivals.remove(found)
    return found


def _compared(before: ParsedTest, after: ParsedTest) -> tuple[str, bool] | None:
    """What happened to a test, and whether that weakens it."""
    if after.skips > before.skips:
        return f"{after.title} is skipped", True
    if after.focused and not before.focused:
        return f"only {after.title} runs", True
    if after.exits > before.exits:
        return f"{after.title} now ends early", True
    return _assertions_compared(after.title, before.assertions, after.assertions)


def _assertions_compared(
    name: str, before: list[Assertion], after: list[Assertion], moved_to: Sequence[ParsedTest] = ()
) -> tuple[str, bool] | None:
    kept = [*after, *(found for test in moved_to for found in test.assertions)]
    dropped = [old for old in before if not any(new.covers(old) for new in kept)]
    fresh = [new for new in after if not any(old.covers(new) and new.covers(old) for old in before)]
    if not dropped:
        return None
    if len(fresh) < len(dropped):
        return f"an assertion of {name} is removed", True
    if sum(new.strength for new in fresh) < sum(old.strength for old in dropped) or any(
        new.strength == Strength.CANNOT_FAIL for new in fresh
    ):
        return f"an assertion of {name} is loosened", True
    return f"an assertion of {name} is changed", False


def _hunk_at(file: File, old_lines: Sequence[int], new_lines: Sequence[int] | None) -> Hunk:
    """The first hunk that changes one of these lines, or else the file's first."""
    for hunk in file.hunks:
        for row in hunk.rows:
            if (row.sign == "-" and row.old in old_lines) or (row.sign == "+" and row.new in (new_lines or ())):
                return hunk
    return file.hunks[0]


def _edits_a_test(file: File, hunk: Hunk) -> bool:
    """Whether it does more to an existing file than add imports, assertions, tests and new definitions."""
    if not (file.old and file.new) or file.only_comments(hunk):
        return False
    added = {line.strip() for line in file.code(hunk, "+")}
    old_imports = _import_lines(file.old)
    for row in hunk.rows:
        code = file.old.code[row.old - 1].strip() if row.sign == "-" else ""
        if code and code not in added and row.old not in old_imports:
            return True
    new = _parsed(file.new)
    known = {test.name for test in _parsed(file.old).tests}
    harmless = _import_lines(file.new)
    for test in new.tests:
        parts = [found.lines for found in test.assertions] if test.name in known else [test.lines]
        harmless.update(*parts)
    inserted = {row.new for row in hunk.rows if row.sign == "+" and file.new.code[row.new - 1]} - harmless
    new_tests = {line for test in new.tests if test.name not in known for line in test.lines}
    in_old_tests = {line for test in new.tests if test.name in known for line in test.lines}
    # Code that is added along with new tests, such as their class or fixture, does not edit an old test.
    comes_with_tests = any(row.new in new_tests for row in hunk.rows if row.sign == "+")
    return bool(inserted & in_old_tests if comes_with_tests else inserted)


def _import_lines(side: Version) -> set[int]:
    parsed = parse(side.path, side.content)
    imports = (node for node in walk(parsed.root) if node.type.startswith("import_")) if parsed else ()
    required = {number for number, line in enumerate(side.code, 1) if "require(" in line}
    return required.union(*map(lines_of, imports))
