"""The tests that a file defines, read from its syntax tree."""

import re
from dataclasses import dataclass
from functools import lru_cache

from shiftline.ecosystems.common.assertions import Assertion, assertions_in, compares_a_call_with_itself
from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    callee,
    field,
    lines_of,
    text_of,
    walk,
)
from shiftline.ecosystems.common.syntax import SKIPPING_CALLS, FoundTest, Syntax
from shiftline.evidence.syntax import parse


@dataclass(frozen=True)
class ParsedTest:
    """`name` includes its class or suites, and `title` does not. `skips` counts the ways in which it can be skipped.

    `exits` counts the `return`s that come before an assertion. A `focused` test keeps the others from running.
    One that `is_circular` takes its expected value from the call that it tests.
    """

    name: str
    title: str
    lines: range
    words: tuple[str, ...]
    assertions: list[Assertion]
    calls: frozenset[str]
    skips: int
    exits: int
    focused: bool = False
    is_circular: bool = False


@dataclass(frozen=True)
class ParsedFile:
    """`other_assertions` are those outside any test, as in a helper. `checkers` are the functions that hold them."""

    tests: list[ParsedTest]
    other_assertions: list[Assertion]
    checkers: frozenset[str]


@lru_cache(maxsize=64)
def parse_tests(path: str, source: bytes | None) -> ParsedFile | None:
    if not (parsed := parse(path, source)):
        return None
    tests = [_test(found, parsed.syntax) for found in parsed.syntax.tests(parsed.root)]
    inside = {line for test in tests for line in test.lines}
    others = [found for found in assertions_in(parsed.root, parsed.syntax) if found.lines[0] not in inside]
    checkers = frozenset(
        field(node, "name") or field(node.parent or node, "name")
        for node in walk(parsed.root)
        if node.type in FUNCTIONS and any(found.lines[0] in lines_of(node) for found in others)
    )
    return ParsedFile(tests, others, checkers)


def _test(test: FoundTest, syntax: Syntax) -> ParsedTest:
    body, names = test.body, test.names
    assertions = assertions_in(body, syntax)
    own = list(walk(body, FUNCTIONS))
    last_assertion = max((found.lines[0] for found in assertions), default=0)
    exits = sum(part.type == "return_statement" and lines_of(part)[-1] < last_assertion for part in own)
    calls = [callee(part) for part in walk(body) if part.type in CALLS]
    skips = test.skips + sum(call[-1] in SKIPPING_CALLS and (len(call) > 1 or call[0] != "skip") for call in calls)
    words = tuple(re.findall(r"\w+", text_of(body)))
    called = frozenset(call[-1] for call in calls)
    circular = compares_a_call_with_itself(body, assertions)
    return ParsedTest(
        " ".join(names), names[-1], lines_of(test.node), words, assertions, called, skips, exits, test.focused, circular
    )
