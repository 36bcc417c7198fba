"""The assertions that a change adds, and that a passing run should reach."""

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import ancestors, lines_of, walk
from shiftline.evidence.coverage.probes import changed_lines
from shiftline.evidence.syntax import parse
from shiftline.repo.diff import File

_BRANCHES = ("if_statement", "try_statement", "switch_statement", "match_statement", "select_statement")


def new_assertions(file: File) -> set[int]:
    """Their first lines. One in a branch is left out, since it may be there only to report a failure."""
    parsed = file.new and parse(file.path, file.new.content)
    if not parsed:
        return set()
    found = (node for node in walk(parsed.root) if parsed.syntax.assertion(node) and not _is_in_a_branch(node))
    return {lines_of(node)[0] for node in found} & changed_lines(file)


def _is_in_a_branch(node: Node) -> bool:
    return any(outer.type.endswith(_BRANCHES) for outer in ancestors(node))
