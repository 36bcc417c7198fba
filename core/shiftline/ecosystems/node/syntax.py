"""The tests, assertions and probes of JavaScript and TypeScript."""

import re
from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Node

from shiftline.ecosystems.common.assertions import strength_of_call
from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    ancestors,
    arguments,
    callee,
    field,
    lines_of,
    text_of,
    walk,
)
from shiftline.ecosystems.common.syntax import SKIPS, FoundTest, Strength, Syntax

_TESTS = {"it", "test", "specify", "xit", "xtest", "fit"}
_GROUPS = {"describe", "context", "suite", "xdescribe", "fdescribe"}
_NOT_TESTS = re.compile(r"describe|step|use|extend|(before|after)\w*")
# The methods of tape's, ava's and node's `t` that assert nothing.
_NOT_CHECKS = ("end", "plan", "test", "comment", "skip", "todo", "log", "teardown", "timeoutAfter", "mock", "pass")
_STATEMENTS = (
    "expression_statement", "return_statement", "throw_statement", "if_statement", "for_statement", "for_in_statement",
    "while_statement", "do_statement", "switch_statement", "try_statement", "break_statement", "continue_statement",
    "lexical_declaration", "variable_declaration", "export_statement",
)  # fmt: skip
_BLOCKS = ("program", "statement_block", "switch_case", "switch_default")
# A test script may run the type checker or the linter first.
_UNCHECKED = "// @ts-nocheck\n/* eslint-disable */\n"
_TYPES = ("interface_declaration", "type_alias_declaration", "type_annotation")


def syntax() -> Syntax:
    return Syntax(_grammar, _tests, _assertion, _takes_probe, _probe, _probe_header, type_nodes=_TYPES)


def _grammar(suffix: str) -> object:
    """The grammar for a suffix. TSX's grammar also reads JavaScript."""
    if suffix in (".ts", ".mts", ".cts"):
        return tree_sitter_typescript.language_typescript()
    return tree_sitter_typescript.language_tsx()


def _tests(root: Node) -> Iterator[FoundTest]:
    for node in walk(root):
        if node.type not in CALLS or not arguments(node):
            continue
        names = callee(node)
        body = next((given for given in arguments(node)[1:] if given.type in FUNCTIONS), None)
        if names[0] in _TESTS and body and not _NOT_TESTS.fullmatch(names[-1]):
            groups = [outer for outer in ancestors(node) if outer.type in CALLS and _is_a_group(outer)][::-1]
            levels = [*groups, node]
            titles = [text_of(arguments(level)[0]).strip("'\"`") for level in levels]
            focused = any({"only", "fit", "fdescribe"} & set(callee(level)) for level in levels)
            yield FoundTest(node, body, titles, sum(map(_skips, levels)), focused=focused)


def _is_a_group(call: Node) -> bool:
    names = callee(call)
    return bool(arguments(call)) and (names[0] in _GROUPS or names[:2] == ["test", "describe"])


def _skips(call: Node) -> int:
    names = callee(call)
    options = [pair for given in arguments(call) if given.type == "object" for pair in given.named_children]
    by_option = any(field(pair, "key") in SKIPS and field(pair, "value") != "false" for pair in options)
    return names[0].startswith("x") or bool(SKIPS & set(names)) or by_option


def _assertion(node: Node) -> tuple[str, Strength] | None:
    """The text and strength of an assertion. A chain such as `expect(a).not.toBe(b)` is judged once, at its end."""
    if node.type not in (*CALLS, "member_expression") or _continues_a_chain(node):
        return None
    names = callee(node)
    if names[0] == "expect" or "should" in names:
        if len(names) == 1 or not any(part.type in CALLS for part in walk(node)):
            return None
        subject = next((part for part in walk(node) if part.type in CALLS and callee(part)[0] == names[0]), node)
        while inner := next((part for part in walk(subject, ["arguments"]) if part.type in CALLS), None):
            subject = inner
        strength = strength_of_call(names[-1], [*arguments(subject)[:1], *arguments(node)])
        return text_of(node), min(strength, Strength.LOOSE) if "not" in names else strength
    is_check = names[0].startswith("assert") or (names[0] == "t" and names[1:] and names[1] not in _NOT_CHECKS)
    return (text_of(node), strength_of_call(names[-1], arguments(node))) if is_check and node.type in CALLS else None


def _continues_a_chain(node: Node) -> bool:
    parent = node.parent
    return bool(parent and node in (parent.child_by_field_name("object"), parent.child_by_field_name("function")))


def _takes_probe(node: Node, parent: Node) -> bool:
    first = node.named_children[0].type if node.named_children else ""
    # A directive stops being one if anything comes before it.
    if node.type == "expression_statement" and first in ("string", "internal_module"):
        return False
    if _is_short_function_body(node, parent):
        return True
    if node.type == "export_statement" and first != "lexical_declaration":
        return False
    is_declared_only = any(outer.type == "ambient_declaration" for outer in ancestors(node))
    in_place = parent.type in _BLOCKS or _lacks_braces(node, parent)
    return node.type in _STATEMENTS and in_place and not is_declared_only


def _is_short_function_body(node: Node, parent: Node) -> bool:
    """Whether `node` is the expression body of an arrow function that is named or has its body on a later line."""
    if parent.type != "arrow_function" or node != parent.child_by_field_name("body") or node.type == "statement_block":
        return False
    is_named = bool(parent.parent and parent.parent.type == "variable_declarator")
    return is_named or lines_of(node)[0] > lines_of(parent)[0]


def _lacks_braces(node: Node, parent: Node) -> bool:
    bodies = (parent.child_by_field_name("consequence"), parent.child_by_field_name("body"))
    return parent.type == "else_clause" or (parent.type != "labeled_statement" and node in bodies)


def _probe(source: bytes, node: Node, path: str) -> tuple[str, str]:
    files = '(globalThis.process.getBuiltinModule || require)("fs")'
    probe = f'({files}.existsSync({path}) || {files}.writeFileSync({path}, ""))'
    assert node.parent
    if node.parent.type == "arrow_function":
        return f"({probe}, ", ")"
    return (f";{probe};", "") if node.parent.type in _BLOCKS else (f"{{{probe};", "}")


def _probe_header(root: Node) -> tuple[int, str]:
    first = root.named_children[0]
    return first.end_byte + 1 if text_of(first).startswith("#!") else first.start_byte, _UNCHECKED
