"""Puts a probe before each changed statement of a file. A probe that runs leaves a file, named by its number.

The probes are in a throwaway tree's source, so they work under any test runner and need no package in the product.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import Parsed, ancestors, lines_of, text_of, walk

_PYTHON_COMPOUND = (
    "if_statement", "for_statement", "while_statement", "try_statement", "with_statement", "match_statement",
)  # fmt: skip
_PYTHON_SIMPLE = (
    "expression_statement", "return_statement", "raise_statement", "assert_statement", "delete_statement",
    "break_statement", "continue_statement",
)  # fmt: skip
_JAVASCRIPT = (
    "expression_statement", "return_statement", "throw_statement", "if_statement", "for_statement", "for_in_statement",
    "while_statement", "do_statement", "switch_statement", "try_statement", "break_statement", "continue_statement",
    "lexical_declaration", "variable_declaration", "export_statement",
)  # fmt: skip
_JAVASCRIPT_LISTS = ("program", "statement_block", "switch_case", "switch_default")
_GO_WITHOUT_EFFECT = ("comment", "labeled_statement", "empty_statement", "type_declaration", "const_declaration")
# A test script may run the type checker or the linter first.
_UNCHECKED = "// @ts-nocheck\n/* eslint-disable */\n"


@dataclass(frozen=True)
class Probed:
    """`lines` gives, for each changed line that can run, the probes that must all have run for it to count."""

    source: bytes
    lines: dict[int, list[int]]


def with_probes(parsed: Parsed, changed: set[int], folder: Path, numbers: Iterator[int]) -> Probed:
    """`folder` is where the probes write, as the product's code sees it."""
    statements = [node for node in walk(parsed.root) if _takes_a_probe(parsed, node)]
    starting: dict[int, list[Node]] = {}
    innermost: dict[int, Node] = {}
    for node in statements:
        starting.setdefault(lines_of(node)[0], []).append(node)
        innermost |= dict.fromkeys(changed.intersection(lines_of(node)), node)
    owners = {line: starting.get(line) or [node] for line, node in innermost.items()}
    probes = {node: next(numbers) for node in dict.fromkeys(node for nodes in owners.values() for node in nodes)}
    insertions = _header(parsed) if probes else []
    for node, number in probes.items():
        before, after = _wrapping(parsed, node, json.dumps(f"{folder}/{number}", ensure_ascii=False), number)
        # At one place, what closes comes before what opens. An inner node closes first and opens last.
        insertions += [((node.start_byte, 1, -node.end_byte), before), ((node.end_byte, 0, -node.start_byte), after)]
    pieces = []
    position = 0
    for (offset, *_), text in sorted(insertions):
        pieces += [parsed.source[position:offset], text.encode()]
        position = offset
    lines = {line: [probes[node] for node in nodes] for line, nodes in owners.items()}
    return Probed(b"".join([*pieces, parsed.source[position:]]), lines)


def _takes_a_probe(parsed: Parsed, node: Node) -> bool:
    parent = node.parent
    if parent is None:
        return False
    if parsed.family == "go":
        return parent.type == "statement_list" and node.type not in _GO_WITHOUT_EFFECT
    first = node.named_children[0].type if node.named_children else ""
    # A docstring or a directive stops being one if anything comes before it.
    if node.type == "expression_statement" and first in (
        "string",
        "concatenated_string",
        "ellipsis",
        "internal_module",
    ):
        return False
    if parsed.family == "python":
        return node.type in (*_PYTHON_COMPOUND, *_PYTHON_SIMPLE) and parent.type in ("block", "module")
    if _is_short_function_body(node, parent):
        return True
    if node.type == "export_statement" and first != "lexical_declaration":
        return False
    is_declared_only = any(outer.type == "ambient_declaration" for outer in ancestors(node))
    in_place = parent.type in _JAVASCRIPT_LISTS or _lacks_braces(node, parent)
    return node.type in _JAVASCRIPT and in_place and not is_declared_only


def _is_short_function_body(node: Node, parent: Node) -> bool:
    """The expression of an arrow function that has a name or a line of its own. An inline callback is not one."""
    if parent.type != "arrow_function" or node != parent.child_by_field_name("body") or node.type == "statement_block":
        return False
    is_named = bool(parent.parent and parent.parent.type == "variable_declarator")
    return is_named or lines_of(node)[0] > lines_of(parent)[0]


def _lacks_braces(node: Node, parent: Node) -> bool:
    bodies = (parent.child_by_field_name("consequence"), parent.child_by_field_name("body"))
    return parent.type == "else_clause" or (parent.type != "labeled_statement" and node in bodies)


def _wrapping(parsed: Parsed, node: Node, path: str, number: int) -> tuple[str, str]:
    """The code to put before and after a node. A probe that cannot write raises, so none fails in silence."""
    if parsed.family == "go":
        return f"shiftline_os.Mkdir({path}, 0o700); ", ""
    if parsed.family == "python":
        posix = "__import__('posix')"
        noting = f"__import__('sys').__dict__.get('shiftline_ran', {{0}}).add({number})"
        probe = f"{noting} or {posix}.access({path}, 0) or {posix}.close({posix}.open({path}, {os.O_CREAT}))"
        indent = parsed.source[node.start_byte - node.start_point[1] : node.start_byte].decode(errors="replace")
        return f"{probe}\n{indent.lstrip(chr(0xFEFF))}" if node.type in _PYTHON_COMPOUND else f"{probe}; ", ""
    files = '(globalThis.process.getBuiltinModule || require)("fs")'
    probe = f'({files}.existsSync({path}) || {files}.writeFileSync({path}, ""))'
    assert node.parent
    if node.parent.type == "arrow_function":
        return f"({probe}, ", ")"
    return (f";{probe};", "") if node.parent.type in _JAVASCRIPT_LISTS else (f"{{{probe};", "}")


def _header(parsed: Parsed) -> list[tuple[tuple[int, int, int], str]]:
    first = parsed.root.named_children[0]
    if parsed.family == "go":
        package = next(node for node in parsed.root.named_children if node.type == "package_clause")
        return [((package.end_byte, 0, 0), '; import shiftline_os "os"')]
    if parsed.family == "javascript":
        start = first.end_byte + 1 if text_of(first).startswith("#!") else first.start_byte
        return [((start, 0, 0), _UNCHECKED)]
    return []
