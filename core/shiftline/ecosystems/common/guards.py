"""The guards in a syntax tree: checks that stop a function from going on."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    NAMES,
    ancestors,
    callee,
    field,
    function_name,
    text_of,
    walk,
)

RAISES = ("raise_statement", "throw_statement", "assert_statement")
_PASS_THROUGH = (
    "await", "await_expression", "not_operator", "unary_expression", "parenthesized_expression", "boolean_operator",
    "binary_expression", "expression_list", "short_var_declaration",
)  # fmt: skip


def guards_in(root: Node) -> Iterator[tuple[str, str, Node]]:
    """Yield each node that may be a guard, after its function's name and a key by which to find it again."""
    for node in walk(root):
        if node.type in CALLS:
            yield enclosing_function(node), callee(node)[-1], node
        elif node.type in NAMES and node.parent and _is_applied(node, node.parent):
            yield enclosing_function(node), text_of(node), node
        elif node.type == "if_statement" and stops_with_an_error(node):
            yield enclosing_function(node), " ".join(field(node, "condition").split()), node


def _is_applied(name: Node, parent: Node) -> bool:
    """Whether `name` is a decorator, or middleware that is passed by name, such as `requireAdmin`."""
    is_verb_phrase = re.match(r"(require|ensure|check|verify|with|must)[A-Z_]|auth(enticate|orize)?$", text_of(name))
    return parent.type == "decorator" or (parent.type in ("arguments", "argument_list") and bool(is_verb_phrase))


def enclosing_function(node: Node, own_name: str = "") -> str:
    """The enclosing class and function. A decorator belongs to what it decorates."""
    names = [own_name]
    for outer in ancestors(node):
        if outer.type == "decorator" and outer.parent and (decorated := outer.parent.child_by_field_name("definition")):
            names.append(field(decorated, "name"))
        elif outer.type in (*FUNCTIONS, "class_definition", "class_declaration"):
            names.append(function_name(outer))
    return ".".join(filter(None, reversed(names)))


def stops_with_an_error(condition: Node) -> bool:
    body = condition.child_by_field_name("consequence")
    statements = [body, *walk(body, ["if_statement", *FUNCTIONS])] if body else []
    return any(
        node.type in RAISES
        or (node.type == "return_statement" and bool(re.search(r"[Ee]rr|Forbidden|40[13]", text_of(node))))
        for node in statements
    )


def only_checks(node: Node) -> bool:
    """Whether a call's result is not used, or is used only to decide whether to stop."""
    for outer in ancestors(node):
        if outer.type in ("expression_statement", "decorator"):
            return True
        if outer.type == "if_statement":
            return stops_with_an_error(outer)
        if outer.type not in _PASS_THROUGH:
            return False
    return False
