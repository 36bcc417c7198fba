"""Hunks that cannot change what a program does, so that no test could depend on them."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import text_of
from shiftline.evidence.syntax import parse
from shiftline.repo.diff import File, Hunk

_IMPORTS = ("import_statement", "import_from_statement")


@dataclass(frozen=True)
class _Words:
    """A file's tokens, by where they stand."""

    code: list[str]
    types: set[str]
    imports: set[str]
    types_are_erased: bool


def is_inert(file: File, hunk: Hunk) -> bool:
    """Whether a hunk changes only comments, erased types, or imports that follow from the rest of the change: adding an
    import that only types use, or removing an import whose last use is gone."""
    if file.only_comments(hunk):
        return True
    if not (file.old and file.new and hunk.rows):
        return False
    old, new, undone = (_words(file.path, text) for text in (file.old.content, file.new.content, file.without(hunk)))
    if not (old and new and undone) or new.code != undone.code:
        return False
    added = new.imports - undone.imports
    removed = undone.imports - new.imports
    if not (added or removed):
        return new.types_are_erased and not _touches_an_import(file, hunk)
    used_before = {*old.code, *old.types}
    return added <= new.types - set(new.code) and removed <= used_before - set(new.code)


def _touches_an_import(file: File, hunk: Hunk) -> bool:
    return any("import " in line or " from " in line for sign in "+-" for line in file.code(hunk, sign))


def _words(path: str, source: bytes | None) -> _Words | None:
    parsed = parse(path, source)
    if not parsed:
        return None
    words = _Words([], set(), set(), bool(parsed.syntax.type_nodes))
    pending = [parsed.root]
    while pending:
        node = pending.pop()
        declared = node.child_by_field_name("declaration") if node.type == "export_statement" else node
        if declared and declared.type in parsed.syntax.type_nodes:
            words.types.update(map(text_of, _leaves(node)))
        elif node.type in _IMPORTS:
            words.imports.update(_imported(node))
        elif node.children:
            if parsed.syntax.indentation_counts:
                words.code.append(" " * node.start_point[1])
            if node.type in ("string", "string_content", "template_string"):
                words.code.append(text_of(node))
            pending += reversed(node.children)
        elif node.type != "comment":
            words.code.append(text_of(node))
    return words


def _imported(statement: Node) -> list[str]:
    """The names that an import binds. An import that binds none, or uses `as`, is returned whole."""
    source = statement.child_by_field_name("module_name") or statement.child_by_field_name("source")
    leaves = [leaf for child in statement.children if child != source for leaf in _leaves(child)]
    names = [text_of(leaf) for leaf in leaves if leaf.type == "identifier"]
    return names if names and not any(leaf.type == "as" for leaf in leaves) else [text_of(statement)]


def _leaves(node: Node) -> Iterator[Node]:
    if not node.children:
        yield node
    for child in node.children:
        yield from _leaves(child)
