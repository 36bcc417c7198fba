"""Walking a syntax tree. The grammars give most nodes and fields the same names, so one function serves them all."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

FUNCTIONS = (
    "function_definition", "lambda", "function_declaration", "generator_function_declaration", "function_expression",
    "arrow_function", "method_definition", "method_declaration", "func_literal",
)  # fmt: skip
CALLS = ("call", "call_expression")
NAMES = ("identifier", "property_identifier", "field_identifier")


def walk(node: Node, stop_at: Collection[str] = ()) -> Iterator[Node]:
    """The named nodes below `node`, in order. Those of a type in `stop_at` are given, and not entered."""
    pending = node.named_children[::-1]
    while pending:
        child = pending.pop()
        yield child
        if child.type not in stop_at:
            pending += child.named_children[::-1]


def ancestors(node: Node, below: Node | None = None) -> Iterator[Node]:
    """The node's ancestors, from its parent outwards, ending before `below`."""
    parent = node.parent
    while parent is not None and parent != below:
        yield parent
        parent = parent.parent


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def lines_of(node: Node) -> range:
    """The lines that a node spans, counted from 1."""
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def callee(call: Node) -> list[str]:
    """The names that lead to what is called: `expect(a).not.toBe(b)` gives expect, not and toBe."""
    names: list[str] = []
    node: Node | None = call
    while node is not None and node.type not in NAMES:
        member = next(filter(None, map(node.child_by_field_name, ("attribute", "property", "field"))), None)
        if member:
            names.append(text_of(member))
        node = next(filter(None, map(node.child_by_field_name, ("function", "object", "operand"))), None)
    return [text_of(node), *reversed(names)]


def arguments(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [node for node in given.named_children if node.type != "comment"] if given else []


def function_name(function: Node) -> str:
    """Its own name, or that of the variable which it is assigned to."""
    parent = function.parent
    assigned = parent and parent.type in ("variable_declarator", "public_field_definition")
    return field(function, "name") or (field(parent, "name") if parent and assigned else "")
