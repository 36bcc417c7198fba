"""Python's tests, assertions and probes."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Node

from shiftline.ecosystems.common.assertions import strength_of_call, strength_of_condition
from shiftline.ecosystems.common.nodes import (
    ancestors,
    arguments,
    callee,
    field,
    text_of,
    walk,
)
from shiftline.ecosystems.common.syntax import SKIPPING_CALLS, SKIPS, FoundTest, Strength, Syntax

_COMPOUND = (
    "if_statement", "for_statement", "while_statement", "try_statement", "with_statement", "match_statement",
)  # fmt: skip
_SIMPLE = (
    "expression_statement", "return_statement", "raise_statement", "assert_statement", "delete_statement",
    "break_statement", "continue_statement",
)  # fmt: skip
_WITHOUT_EFFECT = ("string", "concatenated_string", "ellipsis")


def syntax() -> Syntax:
    return Syntax(
        lambda suffix: tree_sitter_python.language(),
        _tests,
        _assertion,
        _takes_probe,
        _probe,
        exact_tree=_exact_tree,
        indentation_counts=True,
    )


def _exact_tree(source: bytes) -> str | None:
    name = "the product's source"
    warnings.filterwarnings("ignore", module=name)
    try:
        return ast.dump(ast.parse(source, name))
    except (SyntaxError, ValueError, MemoryError):
        return None


def _tests(root: Node) -> Iterator[FoundTest]:
    for node in walk(root, ["function_definition"]):
        body = node.child_by_field_name("body")
        if node.type == "function_definition" and body and field(node, "name").startswith("test"):
            classes = [outer for outer in ancestors(node) if outer.type == "class_definition"][::-1]
            skips = sum(map(_skips, [root, *classes, node]))
            whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
            yield FoundTest(whole, body, [field(part, "name") for part in (*classes, node)], skips)


def _skips(scope: Node) -> int:
    """The marks on a function or class, and the statements of a class or module that skip all of it."""
    marks = [part for part in scope.parent.named_children if part.type == "decorator"] if scope.parent else []
    count = sum(bool(SKIPS & {text_of(name) for name in walk(mark) if name.type == "identifier"}) for mark in marks)
    body = scope if scope.type == "module" else scope.child_by_field_name("body")
    if body and scope.type != "function_definition":
        for part in walk(body, ["function_definition", "class_definition", "decorated_definition"]):
            if part.type == "assignment" and field(part, "left") in ("pytestmark", "__test__"):
                count += bool({*SKIPS, "False"} & set(re.findall(r"\w+", field(part, "right"))))
            elif part.type == "call" and "mark" not in callee(part):
                count += callee(part)[-1] in SKIPPING_CALLS
    return count


def _assertion(node: Node) -> tuple[str, Strength] | None:
    if node.type == "assert_statement":
        condition = node.named_children[0]
        return text_of(condition), strength_of_condition(condition)
    if node.type == "call":
        name = callee(node)[-1]
        if name.lstrip("_").startswith("assert") or name in ("raises", "warns", "fail"):
            return text_of(node), strength_of_call(name, arguments(node))
    return None


def _takes_probe(node: Node, parent: Node) -> bool:
    # A docstring stops being one if anything comes before it.
    is_text = node.type == "expression_statement" and node.named_children[0].type in _WITHOUT_EFFECT
    first = node.named_children[0] if node.type == "expression_statement" else node
    only_annotates = first.type == "assignment" and not first.child_by_field_name("right")
    return (
        node.type in (*_COMPOUND, *_SIMPLE) and parent.type in ("block", "module") and not (is_text or only_annotates)
    )


def _probe(source: bytes, node: Node, path: str) -> tuple[str, str]:
    posix = "__import__('posix')"
    probe = f"{posix}.access({path}, 0) or {posix}.close({posix}.open({path}, {os.O_CREAT}))"
    indent = source[node.start_byte - node.start_point[1] : node.start_byte].decode(errors="replace")
    return f"{probe}\n{indent.lstrip(chr(0xFEFF))}" if node.type in _COMPOUND else f"{probe}; ", ""
