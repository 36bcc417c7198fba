"""A throw-away checkout that is ready for the checks: set-up, generated code and data all fit its files."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from shiftline.sandbox.base import Tree
from shiftline.trees.builds import build
from shiftline.trees.data import copy_data, migrate
from shiftline.trees.generation import Generated, find_generator
from shiftline.trees.inputs import setup_for_tree
from shiftline.trees.making import Trees
from shiftline.trees.reads import ReadWatch


@dataclass(frozen=True)
class CleanTree(Tree):
    """`generated` is the result of rebuilding generated code, or of repeating set-up or migrating if that failed.

    `built_from` are the files that those builds read, and `migrated_from` those of the watched files that migrating
    read. Either is None if that is not known.
    """

    generated: Generated | None = None
    built_from: frozenset[str] | None = frozenset()
    migrated_from: Collection[str] | None = None


@contextmanager
def clean_tree(
    trees: Trees,
    commit: str,
    setup: str | None,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    reuse_build: bool = False,
    data: Path | None = None,
    watched: Collection[str] = (),
) -> Iterator[CleanTree]:
    """A throw-away checkout of `commit`. Without `setup`, nothing is installed or generated in it.

    With `reuse_build`, an earlier build with the same inputs gives its files and result. `data` is another tree's,
    which is migrated in place of the base's.
    """
    if not setup:
        with trees.laid_out(commit, trees.mirror.fork_point(commit), cancelled, set_up=False) as tree:
            yield CleanTree(tree.folder)
        return
    setup = setup_for_tree(trees.mirror, commit, setup)
    # This may need trees of its own.
    generator = find_generator(trees, setup, cancelled)
    with trees.laid_out(commit, setup, cancelled) as tree:
        built = build(trees, tree, commit, setup, generator, cancelled, reuse=reuse_build)
        generated = built.generated
        if data:
            copy_data(data, tree)
        watch = ReadWatch(tree.repo, watched)
        if not generated or generated.result.ok:
            with watch.watching() if watched else nullcontext():
                generated = migrate(trees, tree, commit, setup, cancelled) or generated
        yield CleanTree(tree.folder, generated, built.opened, watch.opened)
