"""The tests that a file defines, read from its syntax tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    Parsed,
    ancestors,
    arguments,
    callee,
    field,
    lines_of,
    parse,
    text_of,
    walk,
)
from shiftline.ecosystems.common.assertions import Assertion, assertions_in, compares_a_call_with_itself

_SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "todo", "fails", "failing", "runIf"}
_SKIPPING_CALLS = {"skip", "xfail", "importorskip", "skipTest", "SkipTest", "Skip", "Skipf", "SkipNow"}
_JS_TESTS = {"it", "test", "specify", "xit", "xtest", "fit"}
_JS_GROUPS = {"describe", "context", "suite", "xdescribe", "fdescribe"}
_JS_NOT_TESTS = re.compile(r"describe|step|use|extend|(before|after)\w*")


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
    finder = {"python": _python_tests, "javascript": _javascript_tests, "go": _go_tests}[parsed.family]
    tests = list(finder(parsed))
    inside = {line for test in tests for line in test.lines}
    others = [found for found in assertions_in(parsed.root, parsed.family) if found.lines[0] not in inside]
    checkers = frozenset(
        field(node, "name") or field(node.parent or node, "name")
        for node in walk(parsed.root)
        if node.type in FUNCTIONS and any(found.lines[0] in lines_of(node) for found in others)
    )
    return ParsedFile(tests, others, checkers)


def _test(parsed: Parsed, node: Node, body: Node, names: list[str], skips: int, *, focused: bool = False) -> ParsedTest:
    assertions = assertions_in(body, parsed.family)
    own = list(walk(body, FUNCTIONS))
    last_assertion = max((found.lines[0] for found in assertions), default=0)
    exits = sum(part.type == "return_statement" and lines_of(part)[-1] < last_assertion for part in own)
    calls = [callee(part) for part in walk(body) if part.type in CALLS]
    skips += sum(call[-1] in _SKIPPING_CALLS and (len(call) > 1 or call[0] != "skip") for call in calls)
    words = tuple(re.findall(r"\w+", text_of(body)))
    called = frozenset(call[-1] for call in calls)
    circular = compares_a_call_with_itself(body, assertions)
    return ParsedTest(
        " ".join(names), names[-1], lines_of(node), words, assertions, called, skips, exits, focused, circular
    )


def _python_tests(parsed: Parsed) -> Iterator[ParsedTest]:
    for node in walk(parsed.root, ["function_definition"]):
        body = node.child_by_field_name("body")
        if node.type == "function_definition" and body and field(node, "name").startswith("test"):
            classes = [outer for outer in ancestors(node) if outer.type == "class_definition"][::-1]
            skips = sum(map(_python_skips, [parsed.root, *classes, node]))
            whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
            yield _test(parsed, whole, body, [field(part, "name") for part in (*classes, node)], skips)


def _python_skips(scope: Node) -> int:
    """The marks on a function or class, and the statements of a class or module that skip all of it."""
    marks = [part for part in scope.parent.named_children if part.type == "decorator"] if scope.parent else []
    count = sum(bool(_SKIPS & {text_of(name) for name in walk(mark) if name.type == "identifier"}) for mark in marks)
    body = scope if scope.type == "module" else scope.child_by_field_name("body")
    if body and scope.type != "function_definition":
        for part in walk(body, ["function_definition", "class_definition", "decorated_definition"]):
            if part.type == "assignment" and field(part, "left") in ("pytestmark", "__test__"):
                count += bool({*_SKIPS, "False"} & set(re.findall(r"\w+", field(part, "right"))))
            elif part.type == "call" and "mark" not in callee(part):
                count += callee(part)[-1] in _SKIPPING_CALLS
    return count


def _javascript_tests(parsed: Parsed) -> Iterator[ParsedTest]:
    for node in walk(parsed.root):
        if node.type not in CALLS or not arguments(node):
            continue
        names = callee(node)
        body = next((given for given in arguments(node)[1:] if given.type in FUNCTIONS), None)
        if names[0] in _JS_TESTS and body and not _JS_NOT_TESTS.fullmatch(names[-1]):
            groups = [outer for outer in ancestors(node) if outer.type in CALLS and _is_a_group(outer)][::-1]
            levels = [*groups, node]
            titles = [text_of(arguments(level)[0]).strip("'\"`") for level in levels]
            focused = any({"only", "fit", "fdescribe"} & set(callee(level)) for level in levels)
            yield _test(parsed, node, body, titles, sum(map(_javascript_skips, levels)), focused=focused)


def _is_a_group(call: Node) -> bool:
    names = callee(call)
    return bool(arguments(call)) and (names[0] in _JS_GROUPS or names[:2] == ["test", "describe"])


def _javascript_skips(call: Node) -> int:
    names = callee(call)
    options = [pair for given in arguments(call) if given.type == "object" for pair in given.named_children]
    by_option = any(field(pair, "key") in _SKIPS and field(pair, "value") != "false" for pair in options)
    return names[0].startswith("x") or bool(_SKIPS & set(names)) or by_option


def _go_tests(parsed: Parsed) -> Iterator[ParsedTest]:
    constraints = sum(text_of(node).startswith("//go:build") for node in parsed.root.named_children)
    for node in parsed.root.named_children:
        body = node.child_by_field_name("body")
        name = field(node, "name")
        if node.type in FUNCTIONS and body and name.startswith("Test") and name != "TestMain":
            suite = re.findall(r"\w+", field(node, "receiver"))[-1:]
            yield _test(parsed, node, body, [*suite, name], constraints)
