"""The assertions in a syntax tree, and how much each one demands."""

import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import CALLS, Family, ancestors, arguments, callee, field, lines_of, text_of, walk


class Strength(IntEnum):
    CANNOT_FAIL = 0
    LOOSE = 1
    EXACT = 2


_LITERALS = ("true", "false", "none", "null", "integer", "float", "number", "string", "int_literal")
_EXACT_CHECK = re.compile(
    r"(assert_?)?((deep|strict|multiline|list|dict|set|tuple|count|sequence)*equals?|is(none)?|same|eql?|exactly)"
    r"|to(be|(strict)?equal|benull|beundefined|havelength|match\w*snapshot|havebeen\w*(with|times))"
    r"|assert_\w*(called|awaited)\w*|len|nil|noerror|erroris",
    re.IGNORECASE,
)
_EXPECTS_AN_ERROR = re.compile(r"(assert)?(raises|warns)\w*|(to)?throws?\w*|rejects|panics", re.IGNORECASE)
_TAKES_A_CONDITION = ("assert", "assertTrue", "assert_", "ok", "true", "True")
_ANY_ERROR = ("Exception", "BaseException", "Error")
# The methods of tape's, ava's and node's `t` that assert nothing.
_NOT_CHECKS = ("end", "plan", "test", "comment", "skip", "todo", "log", "teardown", "timeoutAfter", "mock", "pass")
_GO_FAILS = re.compile(r"(Error|Fatal)f?|Fail(Now)?")
# The fields that hold an assignment's name and its value.
_ASSIGNMENTS = {
    "assignment": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "short_var_declaration": ("left", "right"),
}
_SYNTAX_WORDS = re.compile(r"assert\w*|self|to[A-Z]\w*|expect|if")


@dataclass(frozen=True)
class Assertion:
    lines: range
    operands: frozenset[str]
    strength: Strength

    def covers(self, other: "Assertion") -> bool:
        """Whether it demands what the other did, however it is laid out or quoted."""
        return other.operands <= self.operands and self.strength >= other.strength


def assertions_in(scope: Node, family: Family) -> list[Assertion]:
    found = []
    for node in walk(scope):
        if judged := _JUDGES[family](node):
            text, strength = judged
            if _may_be_passed_over(node, scope, family):
                strength = min(strength, Strength.LOOSE)
            words = frozenset(word for word in re.findall(r"\w+", text) if not _SYNTAX_WORDS.fullmatch(word))
            found.append(Assertion(lines_of(node), words, strength))
    return found


def compares_a_call_with_itself(scope: Node, assertions: list[Assertion]) -> bool:
    """Whether two variables that hold the result of the very same call are compared, as `actual` and `expected`."""
    values: dict[str, list[str]] = {}
    for node in walk(scope):
        sides = _ASSIGNMENTS.get(node.type)
        if sides and "(" in (value := field(node, sides[1])):
            values.setdefault(field(node, sides[0]), []).append(value)
    twins = [
        {name, other} for name, other in combinations(list(values)[:50], 2) if len({*values[name], *values[other]}) == 1
    ]
    return any(pair <= found.operands for pair in twins for found in assertions)


def _python(node: Node) -> tuple[str, Strength] | None:
    if node.type == "assert_statement":
        condition = node.named_children[0]
        return text_of(condition), _of_condition(condition)
    if node.type == "call":
        name = callee(node)[-1]
        if name.lstrip("_").startswith("assert") or name in ("raises", "warns", "fail"):
            return text_of(node), _of_call(name, arguments(node))
    return None


def _javascript(node: Node) -> tuple[str, Strength] | None:
    """A chain such as `expect(a).not.toBe(b)` is judged once, at its end."""
    if node.type not in (*CALLS, "member_expression") or _continues_a_chain(node):
        return None
    names = callee(node)
    if names[0] == "expect" or "should" in names:
        if len(names) == 1 or not any(part.type in CALLS for part in walk(node)):
            return None
        subject = next(part for part in walk(node) if part.type in CALLS and callee(part)[0] == names[0])
        while inner := next((part for part in walk(subject, ["arguments"]) if part.type in CALLS), None):
            subject = inner
        strength = _of_call(names[-1], [*arguments(subject)[:1], *arguments(node)])
        return text_of(node), min(strength, Strength.LOOSE) if "not" in names else strength
    is_check = names[0].startswith("assert") or (names[0] == "t" and names[1:] and names[1] not in _NOT_CHECKS)
    return (text_of(node), _of_call(names[-1], arguments(node))) if is_check and node.type in CALLS else None


def _go(node: Node) -> tuple[str, Strength] | None:
    """In Go, an assertion is usually an `if` that reports a failure."""
    if node.type == "if_statement":
        body = node.child_by_field_name("consequence")
        condition = node.child_by_field_name("condition")
        calls = [part for part in walk(body, ["if_statement"]) if part.type in CALLS] if body else []
        if condition and any(part.parent and _fails_a_go_test(part) for part in calls):
            return f"{field(node, 'initializer')} {text_of(condition)}", _of_failure(condition)
    elif node.type in CALLS and (names := callee(node))[0] in ("assert", "require") and names[1:]:
        return text_of(node), _of_call(names[-1], arguments(node)[1:])
    return None


_JUDGES = {"python": _python, "javascript": _javascript, "go": _go}


def _fails_a_go_test(call: Node) -> bool:
    names = callee(call)
    return len(names) == 2 and names[0] not in ("fmt", "log", "err") and bool(_GO_FAILS.fullmatch(names[1]))


def _continues_a_chain(node: Node) -> bool:
    parent = node.parent
    return bool(parent and node in (parent.child_by_field_name("object"), parent.child_by_field_name("function")))


def _of_call(name: str, given: list[Node]) -> Strength:
    """`given` starts with the value under test."""
    texts = [text_of(node) for node in given]
    if name in _TAKES_A_CONDITION and given:
        return _of_condition(given[0])
    if _EXPECTS_AN_ERROR.fullmatch(name):
        return Strength.LOOSE if len(texts) < 2 and set(texts) & set(_ANY_ERROR) else Strength.EXACT
    if (len(texts) > 1 and texts[0] == texts[1]) or (given and name != "fail" and all(map(_is_literal, given))):
        return Strength.CANNOT_FAIL
    return Strength.EXACT if _EXACT_CHECK.fullmatch(name) else Strength.LOOSE


def _of_condition(node: Node) -> Strength:
    """For a condition that must hold."""
    parts = node.named_children
    operators = {child.type for child in node.children if not child.is_named}
    if node.type == "parenthesized_expression":
        return _of_condition(parts[0])
    if node.type in _LITERALS or node.type == "tuple":
        return Strength.EXACT if text_of(node).lower() in ("false", "0", "none") else Strength.CANNOT_FAIL
    if operators & {"or", "||"}:
        return min(Strength.LOOSE, *map(_of_condition, parts))
    if operators & {"and", "&&"}:
        return max(map(_of_condition, parts))
    if operators and operators <= {"==", "===", "is"}:
        if len({text_of(part) for part in parts}) == 1 or all(map(_is_literal, parts)):
            return Strength.CANNOT_FAIL
        is_rough = any(part.type in CALLS and callee(part)[-1] == "approx" for part in parts)
        return Strength.LOOSE if is_rough else Strength.EXACT
    return Strength.LOOSE


def _of_failure(node: Node) -> Strength:
    """For a condition on which a Go test fails."""
    parts = node.named_children
    operator = field(node, "operator")
    if node.type == "false" or (operator == "!=" and text_of(parts[0]) == text_of(parts[-1])):
        return Strength.CANNOT_FAIL
    if operator == "&&":
        return min(Strength.LOOSE, *map(_of_failure, parts))
    if operator == "||":
        return max(map(_of_failure, parts))
    return Strength.EXACT if operator in ("!=", "!") else Strength.LOOSE


def _is_literal(node: Node) -> bool:
    return node.type in _LITERALS and not any(part.type == "interpolation" for part in node.named_children)


def _may_be_passed_over(node: Node, scope: Node, family: Family) -> bool:
    """Whether it runs only on a condition, or a handler could swallow its failure."""
    for outer in ancestors(node, scope):
        handles = outer.type == "try_statement" and any(
            part.type in ("except_clause", "catch_clause") for part in outer.named_children
        )
        if handles or (outer.type == "if_statement" and family != "go"):
            return True
    return False
