"""The assertions in a syntax tree, and how much each one demands."""

import re
from dataclasses import dataclass
from itertools import combinations

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import CALLS, ancestors, callee, field, lines_of, text_of, walk
from shiftline.ecosystems.common.syntax import Strength, Syntax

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


def assertions_in(scope: Node, syntax: Syntax) -> list[Assertion]:
    found = []
    for node in walk(scope):
        if judged := syntax.assertion(node):
            text, strength = judged
            if _may_be_passed_over(node, scope, syntax):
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


def strength_of_call(name: str, given: list[Node]) -> Strength:
    """How much a call of the assertion `name` demands. `given` are its arguments, the value under test first."""
    texts = [text_of(node) for node in given]
    if name in _TAKES_A_CONDITION and given:
        return strength_of_condition(given[0])
    if _EXPECTS_AN_ERROR.fullmatch(name):
        return Strength.LOOSE if len(texts) < 2 and set(texts) & set(_ANY_ERROR) else Strength.EXACT
    if (len(texts) > 1 and texts[0] == texts[1]) or (given and name != "fail" and all(map(_is_literal, given))):
        return Strength.CANNOT_FAIL
    return Strength.EXACT if _EXACT_CHECK.fullmatch(name) else Strength.LOOSE


def strength_of_condition(node: Node) -> Strength:
    """How much an assertion demands if it requires the condition `node` to hold."""
    parts = node.named_children
    operators = {child.type for child in node.children if not child.is_named}
    if node.type == "parenthesized_expression":
        return strength_of_condition(parts[0])
    if node.type in _LITERALS or node.type == "tuple":
        return Strength.EXACT if text_of(node).lower() in ("false", "0", "none") else Strength.CANNOT_FAIL
    if operators & {"or", "||"}:
        return min(Strength.LOOSE, *map(strength_of_condition, parts))
    if operators & {"and", "&&"}:
        return max(map(strength_of_condition, parts))
    if operators and operators <= {"==", "===", "is"}:
        if len({text_of(part) for part in parts}) == 1 or all(map(_is_literal, parts)):
            return Strength.CANNOT_FAIL
        is_rough = any(part.type in CALLS and callee(part)[-1] == "approx" for part in parts)
        return Strength.LOOSE if is_rough else Strength.EXACT
    return Strength.LOOSE


def _is_literal(node: Node) -> bool:
    return node.type in _LITERALS and not any(part.type == "interpolation" for part in node.named_children)


def _may_be_passed_over(node: Node, scope: Node, syntax: Syntax) -> bool:
    """Whether it runs only on a condition, or a handler could swallow its failure."""
    for outer in ancestors(node, scope):
        handles = outer.type == "try_statement" and any(
            part.type in ("except_clause", "catch_clause") for part in outer.named_children
        )
        if handles or (outer.type == "if_statement" and not syntax.asserts_with_if):
            return True
    return False
