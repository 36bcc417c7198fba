"""A file's syntax tree, from the grammar of its ecosystem."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

from shiftline.ecosystems import ecosystem_of
from shiftline.ecosystems.common.syntax import Syntax

_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Parsed:
    syntax: Syntax
    source: bytes
    root: Node


@lru_cache(maxsize=64)
def parse(path: str, source: bytes | None) -> Parsed | None:
    """Parse a file. Returns None for a language with no grammar, a very long file, or a syntax error."""
    found = _grammar(PurePosixPath(path).suffix)
    if not found or source is None or len(source) > _MAX_BYTES:
        return None
    syntax, language = found
    root = Parser(language).parse(source).root_node
    return None if root.has_error else Parsed(syntax, source, root)


@cache
def _grammar(suffix: str) -> tuple[Syntax, Language] | None:
    load = ecosystem_of(suffix).code.syntax
    if not load:
        return None
    syntax = load()
    return syntax, Language(syntax.grammar(suffix))
