"""Go's tests, assertions and probes."""

import re
from collections.abc import Iterator

import tree_sitter_go
from tree_sitter import Node

from shiftline.ecosystems.common.assertions import strength_of_call
from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    arguments,
    callee,
    field,
    text_of,
    walk,
)
from shiftline.ecosystems.common.syntax import FoundTest, Strength, Syntax

_FAILS = re.compile(r"(Error|Fatal)f?|Fail(Now)?")
_NEED_A_MATCHER = ("Expect", "Ω", "Eventually", "Consistently")
_EXPECTS = re.compile(rf"{'|'.join(_NEED_A_MATCHER)}|([eE]xpect|[aA]ssert)[A-Z]\w*")
_WITHOUT_EFFECT = ("comment", "labeled_statement", "empty_statement", "type_declaration", "const_declaration")


def syntax() -> Syntax:
    return Syntax(
        lambda suffix: tree_sitter_go.language(),
        _tests,
        _assertion,
        takes_probe=lambda node, parent: parent.type == "statement_list" and node.type not in _WITHOUT_EFFECT,
        probe=lambda source, node, path: (f"shiftline_os.Mkdir({path}, 0o700); ", ""),
        probe_header=_probe_header,
        asserts_with_if=True,
    )


def _tests(root: Node) -> Iterator[FoundTest]:
    constraints = sum(text_of(node).startswith("//go:build") for node in root.named_children)
    for node in root.named_children:
        body = node.child_by_field_name("body")
        name = field(node, "name")
        if node.type in FUNCTIONS and body and name.startswith("Test") and name != "TestMain":
            suite = re.findall(r"\w+", field(node, "receiver"))[-1:]
            yield FoundTest(node, body, [*suite, name], constraints)


def _assertion(node: Node) -> tuple[str, Strength] | None:
    """The text and strength of an assertion, which in Go is usually an `if` that reports a failure."""
    if node.type == "if_statement":
        body = node.child_by_field_name("consequence")
        condition = node.child_by_field_name("condition")
        calls = [part for part in walk(body, ["if_statement"]) if part.type in CALLS] if body else []
        if condition and any(part.parent and _fails_the_test(part) for part in calls):
            return f"{field(node, 'initializer')} {text_of(condition)}", _strength_of_failure(condition)
    elif node.type in CALLS and (names := callee(node))[0] in ("assert", "require") and names[1:]:
        return text_of(node), strength_of_call(names[-1], arguments(node)[1:])
    elif node.type in CALLS and not (node.parent and node.parent.type == "selector_expression"):
        return _expectation(node)
    return None


def _expectation(call: Node) -> tuple[str, Strength] | None:
    """A whole chain such as `Expect(a).Equals(b)` or `Expect(a).To(Equal(b))`, or a helper such as `ExpectOk(a)`."""
    names = callee(call)
    start = next((place for place, name in enumerate(names) if _EXPECTS.fullmatch(name)), None)
    if start is None or names[-1] in _NEED_A_MATCHER:
        return None
    if names[start] not in _NEED_A_MATCHER:
        return text_of(call), Strength.LOOSE
    subject = next((part for part in walk(call) if part.type in CALLS and callee(part) == names[: start + 1]), call)
    matcher = call
    if re.fullmatch(r"(To|Should)(Not)?|NotTo", names[-1]):
        matcher = next((part for part in arguments(call)[:1] if part.type in CALLS), call)
    name = re.sub(r"^(Is|Be|Has|Have)(?=[A-Z])", "", callee(matcher)[-1])
    given = [*arguments(subject)[:1], *arguments(matcher)]
    strength = strength_of_call("Equal" if name in ("True", "False") else name, given)
    return text_of(call), min(strength, Strength.LOOSE) if "Not" in names[-1] else strength


def _fails_the_test(call: Node) -> bool:
    names = callee(call)
    return len(names) == 2 and names[0] not in ("fmt", "log", "err") and bool(_FAILS.fullmatch(names[1]))


def _strength_of_failure(node: Node) -> Strength:
    """How much an assertion demands if the test fails when the condition `node` holds."""
    parts = node.named_children
    operator = field(node, "operator")
    if node.type == "false" or (operator == "!=" and text_of(parts[0]) == text_of(parts[-1])):
        return Strength.CANNOT_FAIL
    if operator == "&&":
        return min(Strength.LOOSE, *map(_strength_of_failure, parts))
    if operator == "||":
        return max(map(_strength_of_failure, parts))
    return Strength.EXACT if operator in ("!=", "!") else Strength.LOOSE


def _probe_header(root: Node) -> tuple[int, str]:
    package = next(node for node in root.named_children if node.type == "package_clause")
    return package.end_byte, '; import shiftline_os "os"'
