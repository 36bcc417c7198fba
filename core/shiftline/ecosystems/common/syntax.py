"""What an ecosystem with a tree-sitter grammar can say about a syntax tree."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from tree_sitter import Node

# The names of the marks and of the calls that skip a test.
SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "todo", "fails", "failing", "runIf"}
SKIPPING_CALLS = {"skip", "xfail", "importorskip", "skipTest", "SkipTest", "Skip", "Skipf", "SkipNow"}


class Strength(IntEnum):
    """How much an assertion demands."""

    CANNOT_FAIL = 0
    LOOSE = 1
    EXACT = 2


@dataclass(frozen=True)
class FoundTest:
    """`names` are those of its classes or suites, and then its own. `skips` counts the marks that can skip it."""

    node: Node
    body: Node
    names: list[str]
    skips: int
    focused: bool = False


@dataclass(frozen=True)
class Syntax:
    grammar: Callable[[str], object]  # Gives the tree-sitter language for a file's suffix.
    tests: Callable[[Node], Iterable[FoundTest]]  # Gives the tests under a file's root node.
    assertion: Callable[[Node], tuple[str, Strength] | None]  # Gives the text and strength of an assertion, else None.
    takes_probe: Callable[[Node, Node], bool]  # Whether a node, given with its parent, can take a probe.
    # The code to put before and after a node, from the source, the node, and the probe's quoted path.
    # The probe must create that path, and raise if it cannot.
    probe: Callable[[bytes, Node, str], tuple[str, str]]
    probe_header: Callable[[Node], tuple[int, str]] = lambda root: (0, "")  # An offset, and what probes need there.
    # The source's tree from the language's own parser, as text without positions, or None if it does not parse.
    exact_tree: Callable[[bytes], str | None] | None = None
    asserts_with_if: bool = False
    indentation_counts: bool = False
    type_nodes: tuple[str, ...] = ()  # The kinds of node that are erased before the code runs.
