"""What a change does to tests, read from their text. This serves the languages that have no syntax tree here."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from shiftline.ecosystems import any_of, ecosystem_of
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests
from shiftline.repo.diff import File, Hunk, Version
from shiftline.text import indent_of

_TEST = re.compile(
    r"""^\s*(?:(?:async |pub |public )*(?:def|fn|func|function|void|sub) +(test\w*|Test\w+)\b|(test_\w+) *\(\) *\{"""
    r"""|(?:\w+\.)?(?:it|test|specify|scenario)(?:\.\w+)? *\(? *(["'`].*?["'`])"""
    rf"|({any_of(lambda ecosystem: ecosystem.code.test_mark)}))"
)
_SKIP = re.compile(any_of(lambda ecosystem: ecosystem.code.skips))
_LEAVES = re.compile(r"\s*(return;?|return None|exit( 0)?|if (\(?false\)?|0) ?[:{].*)", re.IGNORECASE)
_ASSERTS = re.compile(
    r"\b(assert\w*|expect|should|must_\w+|raises|warns|verify|require\.\w+|t\.(\w*[eE]qual\w*|ok|notOk|is|throws|same"
    r"|match|Error\w*|Fatal\w*))\b|\bself\.fail|^\s*(\[\[? |test |grep |diff |cmp )"
)
_EXACT = re.compile(r"==|(?<!Not)(?<!Almost)(?<!not)Equals?\b|\.equal|\bis\b(?! not)|assertIs\(|toBe\(|_eq|\s=\s|-eq")
_LOOSE = re.compile(r"\bor\b|\|\||approx|\b(Base)?Exception\b")
_VACUOUS = re.compile(
    r"assert(True|_true|!)?[ (]+(True|true|1)\b(?! *[=<>!+*/-]| in\b| is\b| not\b)|(\bor True|\|\| true)\b"
    r"|assert (?P<one>.+) == (?P=one)$|[eE]qual\((?P<other>.+), (?P=other)\)|expect\((?P<it>.+)\)\.to\w+\((?P=it)\)"
)
_IMPORT = re.compile(r"\s*(import|from|use|using|#include)\b|.*\brequire\(")
_NO_ASSERTION = re.compile(rf"{_IMPORT.pattern}|\s*[\w.]+ *= *[\w.]+;?$")
_TOKEN = re.compile(r"\w+")
_MOST_LINES, _LONGEST_TEST = 12, 300


@dataclass(frozen=True)
class Doubt:
    """Something questionable in a hunk. If it `weakens` a test it raises a flag, and otherwise it is only shown."""

    file: File
    hunk: Hunk
    text: str
    weakens: bool = False


def doubts_from_text(tests: list[File], roles: FileRoles) -> Iterator[Doubt]:
    pairs = [(file, hunk) for file in tests for hunk in file.hunks]
    added = Counter(name for file, hunk in pairs for name in names_of_tests(file.code(hunk, "+")))
    gone = Counter(name for file, hunk in pairs for name in names_of_tests(file.code(hunk, "-"))) - added
    asserted = [assertion for file, hunk in pairs for assertion in _assertions(file.new, hunk, "+")]
    for file in tests:
        old = file.old
        if (
            old
            and not file.new
            and roles.is_test(old.path)
            and holds_tests(old.path)
            and not list(names_of_tests(old.code))
        ):
            yield Doubt(file, file.hunks[0], "a test file is deleted", True)
        for hunk in file.hunks:
            if found := next(_hunk_doubts(file, hunk, gone, asserted, roles.is_test(file.sides[0].path)), None):
                yield Doubt(file, hunk, *found)
            if name := next(_empty_tests(file, hunk), None):
                yield Doubt(file, hunk, f"{name} asserts nothing that could fail")


def adds_a_test(file: File, hunk: Hunk) -> bool:
    return len(list(names_of_tests(file.code(hunk, "+")))) > len(list(names_of_tests(file.code(hunk, "-"))))


def redefines_silently(file: File) -> bool:
    return file.path.endswith(ecosystem_of(file.path).code.redefining)


def _shadowed(file: File, added: list[str]) -> Iterator[str]:
    """The `added` test names that are now defined twice, where the second silently replaces the first."""

    def twice(side: Version | None) -> set[str]:
        scope, seen = "", Counter[tuple[str, str]]()
        for line in side.code if side else ():
            scope = line if line.lstrip().startswith("class ") else scope if line[:1] in ("", " ", "\t") else ""
            if (found := _TEST.match(line[:500])) and (found[1] or found[2]):
                seen[scope, found[1] or found[2]] += 1
        return {name for (_, name), times in seen.items() if times > 1}

    if added and redefines_silently(file):
        yield from sorted((twice(file.new) - twice(file.old)) & set(added))


def _hunk_doubts(
    file: File, hunk: Hunk, gone: Counter[str], asserted: list[str], is_test: bool
) -> Iterator[tuple[str, bool]]:
    """Yield what a hunk does to existing tests and whether that weakens them, the most serious first."""
    removed, added = file.code(hunk, "-"), file.code(hunk, "+")
    lost, new = [name for name in names_of_tests(removed) if gone[name]], list(names_of_tests(added))
    if len(lost) > len(new):
        yield f"{lost[0]} is removed", True
    yield from ((f"{name} is defined twice, so one of them never runs", True) for name in _shadowed(file, new))
    if sum(bool(_SKIP.search(line)) for line in added) > sum(bool(_SKIP.search(line)) for line in removed):
        if file.old and _skips_an_old_test(file.new, hunk):
            yield "a test is skipped", True
        yield "a new test may be skipped", False
    if not is_test:
        return
    before, after = list(_assertions(file.old, hunk, "-")), list(_assertions(file.new, hunk, "+"))
    if dropped := [assertion for assertion in before if not any(_covers(other, assertion) for other in asserted)]:
        fresh = [assertion for assertion in after if not any(_covers(assertion, other) for other in before)]
        if len(after) < len(before) and not fresh:
            yield "an assertion is removed", True
        if sum(map(_strength, after)) < sum(map(_strength, before)) and max(map(_strength, fresh), default=2) < max(
            map(_strength, dropped)
        ):
            yield "an assertion is loosened", True
        yield "an assertion is changed", False
    if file.old and not new and any(map(_LEAVES.fullmatch, set(added) - set(removed))) and not removed + added[2:]:
        yield "a test now ends early", True
    edits = [line for line in removed if not _IMPORT.match(line) and line.strip() not in map(str.strip, added)]
    inserts = [line for line in added if not (new or _IMPORT.match(line))]
    only_asserts = after and len("".join(inserts)) <= len(" ".join(after)) + sum(map(indent_of, inserts))
    if file.old and not file.only_comments(hunk) and (edits or (inserts and not only_asserts) or file.binary):
        yield "it changes an existing test", False


def _skips_an_old_test(side: Version | None, hunk: Hunk) -> bool:
    """Whether the hunk skips an existing test. A skip decorator comes before the test's name, and a call after it."""
    rows = [(row.sign, side.code[row.new - 1]) for row in hunk.rows if side and row.sign in "+ "]
    for position, (sign, line) in enumerate(rows):
        if sign == "+" and _SKIP.search(line):
            nearby = rows[position:] if line.lstrip()[0] in "@#" else rows[position::-1]
            named = next(((sign, text) for sign, text in nearby if _TEST.match(text) or "class " in text), (" ", ""))
            old = [row.text for row in hunk.rows if row.sign == "-"]
            if named[0] != "+" or set(names_of_tests([named[1]])) & set(names_of_tests(old)) or ".only" in line:
                return True
    return False


def _empty_tests(file: File, hunk: Hunk) -> Iterator[str]:
    code = file.new.code if file.new and not file.binary else []
    starts = [row.new - 1 for row in hunk.rows if row.sign == "+" and _TEST.match(code[row.new - 1][:500])]
    known = set(names_of_tests(file.old.code if file.old and starts else []))
    for start in starts:
        name = next(names_of_tests([code[start]]))
        rest = takewhile(lambda line: not _TEST.match(line[:500]), code[start + 1 : start + _LONGEST_TEST])
        if name not in known and not any(
            _ASSERTS.search(text) and not _VACUOUS.search(text[:500]) for text in (code[start], *rest)
        ):
            yield name


def names_of_tests(lines: list[str]) -> Iterator[str]:
    for line in lines:
        if found := _TEST.match(line[:500]):
            yield "a test" if found[4] else (found[1] or found[2] or found[3]).replace("'", '"')[:80]


def _assertions(side: Version | None, hunk: Hunk, sign: str) -> Iterator[str]:
    """Each whole assertion of which the hunk changes a line, joined up over its brackets."""
    changed = {row.new if sign == "+" else row.old for row in hunk.rows if row.sign == sign}
    span, end = hunk.new if sign == "+" else hunk.old, 0
    for start in span if side else ():
        if side and start >= end and _ASSERTS.search(side.code[start]) and not _NO_ASSERTION.match(side.code[start]):
            end, text = start + 1, side.code[start].strip()
            while end < min(start + _MOST_LINES, len(side.code)) and sum(map(text.count, "([{")) > sum(
                map(text.count, ")]}")
            ):
                end, text = end + 1, f"{text} {side.code[end].strip()}"
            if changed & set(range(start + 1, end + 1)):
                yield text[:2000]


def _covers(new: str, old: str) -> bool:
    """Whether one assertion says what another did, however it is laid out or quoted."""
    return _operands(old) <= _operands(new) and _strength(new) >= _strength(old)


def _operands(assertion: str) -> set[str]:
    return {word for word in _TOKEN.findall(assertion) if not re.match("assert|self$|to[A-Z]|expect$", word)}


def _strength(assertion: str) -> int:
    code = re.sub(r"""(["']).*?\1""", "", assertion)
    if _VACUOUS.search(assertion[:500]):
        return 0
    return 2 if (_EXACT.search(code) or re.search("[rR]aises|[tT]hrow", code)) and not _LOOSE.search(code) else 1
