"""A throw-away checkout that is ready for the checks: set-up, generated code and data all fit its files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shiftline.sandbox.base import Tree
from shiftline.trees.data import migrate, provide_data
from shiftline.trees.generation import Generated, find_generator, generate
from shiftline.trees.inputs import setup_for_tree
from shiftline.trees.making import Trees
from shiftline.trees.repeating import repeat_setup


@dataclass(frozen=True)
class CleanTree(Tree):
    """`generated` is the result of rebuilding generated code, or of repeating set-up or migrating if that failed."""

    generated: Generated | None = None


@contextmanager
def clean_tree(
    trees: Trees, commit: str, setup: str | None, cancelled: Callable[[], bool] = lambda: False
) -> Iterator[CleanTree]:
    """A throw-away checkout of `commit`. Without `setup`, nothing is installed or generated in it."""
    if not setup:
        with trees.laid_out(commit, trees.mirror.fork_point(commit), cancelled, set_up=False) as tree:
            yield CleanTree(tree.folder)
        return
    setup = setup_for_tree(trees.mirror, commit, setup)
    generator = find_generator(trees, setup, cancelled)
    with trees.laid_out(commit, setup, cancelled) as tree:
        repeated = repeat_setup(trees, tree, commit, setup, generator, cancelled)
        if repeated and not repeated.ok:
            yield CleanTree(tree.folder, Generated(trees.config.product.setup, repeated))
            return
        provide_data(trees, tree, setup, cancelled)
        generated = generate(trees, tree, commit, setup, cancelled)
        if not generated or generated.result.ok:
            generated = migrate(trees, tree, commit, setup, cancelled) or generated
        yield CleanTree(tree.folder, generated)
