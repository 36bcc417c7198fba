"""Puts a probe before each changed statement of a file. A probe that runs leaves a file, named by its number.

The probes are in a throwaway tree's source, so they work under any test runner and need no package in the product.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from shiftline.ecosystems.common.nodes import lines_of, walk
from shiftline.evidence.syntax import Parsed
from shiftline.repo.diff import File


@dataclass(frozen=True)
class ProbedFile:
    """`lines` gives, for each changed line that can run, the probes that must all have run for it to count."""

    source: bytes
    lines: dict[int, list[int]]


def changed_lines(file: File, sign: str = "+") -> set[int]:
    """The added (`+`) or removed (`-`) lines that hold more than a comment or brackets."""
    side = file.new if sign == "+" else file.old
    code = side.code if side else []
    lines = (row.new if sign == "+" else row.old for hunk in file.hunks for row in hunk.rows if row.sign == sign)
    return {line for line in lines if line <= len(code) and re.search(r"\w", code[line - 1])}


def statements_at(parsed: Parsed, changed: set[int]) -> dict[int, list[Node]]:
    """For each of these lines that can run, the statements that must all have run for it to count."""
    syntax = parsed.syntax
    statements = [node for node in walk(parsed.root) if node.parent and syntax.takes_probe(node, node.parent)]
    starting: dict[int, list[Node]] = {}
    innermost: dict[int, Node] = {}
    for node in statements:
        starting.setdefault(lines_of(node)[0], []).append(node)
        innermost |= dict.fromkeys(changed.intersection(lines_of(node)), node)
    return {line: starting.get(line) or [node] for line, node in innermost.items()}


def starts_its_line(parsed: Parsed, node: Node) -> bool:
    return not parsed.source[node.start_byte - node.start_point[1] : node.start_byte].strip()


def with_probes(parsed: Parsed, changed: set[int], folder: Path, numbers: Iterator[int]) -> ProbedFile:
    """`folder` is where the probes write, as the product's code sees it."""
    syntax, owners = parsed.syntax, statements_at(parsed, changed)
    probes = {node: next(numbers) for node in dict.fromkeys(node for nodes in owners.values() for node in nodes)}
    start, header = syntax.probe_header(parsed.root) if probes else (0, "")
    insertions = [((start, 0, 0), header)]
    for node, number in probes.items():
        before, after = syntax.probe(parsed.source, node, json.dumps(f"{folder}/{number}", ensure_ascii=False))
        # At the same offset, closing text goes before opening text. An inner node closes first and opens last.
        insertions += [((node.start_byte, 1, -node.end_byte), before), ((node.end_byte, 0, -node.start_byte), after)]
    pieces = []
    position = 0
    for (offset, *_), text in sorted(insertions):
        pieces += [parsed.source[position:offset], text.encode()]
        position = offset
    lines = {line: [probes[node] for node in nodes] for line, nodes in owners.items()}
    return ProbedFile(b"".join([*pieces, parsed.source[position:]]), lines)
