"""Building what a new checkout needs besides set-up's snapshot, and keeping that for the next with the same inputs."""

import os
from collections.abc import Callable

from shiftline.log import ignoring
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.old_folders import remove_old
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.copies import origin_of
from shiftline.trees.data import provide_data
from shiftline.trees.file_states import changes_are_visible, list_files, save_changes
from shiftline.trees.generation import Generated, generate
from shiftline.trees.generators import Generator
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.making import Trees
from shiftline.trees.repeating import repeat_setup

_KEPT_BUILDS = 6
_IN_USE_SECONDS = 300
_APPLY = """set -e; while IFS= read -rd '' path; do
    case $path in repo/*) rm -rf "./${path#repo/}" ;; home/*) rm -rf "$HOME/${path#home/}" ;; esac
done <"$KEPT/removed"
cp -a --remove-destination "$KEPT/repo/." .; cp -a --remove-destination "$KEPT/home/." "$HOME" """


def build(
    trees: Trees, tree: Tree, commit: str, setup: str, generator: Generator, cancelled: Callable[[], bool]
) -> Generated | None:
    """Repeat set-up if `commit` outdates it, put in the base's data, and rebuild generated code."""
    repeated = repeat_setup(trees, tree, commit, setup, generator, cancelled)
    if repeated and not repeated.ok:
        return Generated(trees.config.product.setup, repeated)
    provide_data(trees, tree, setup, cancelled)
    return generate(trees, tree, commit, setup, cancelled)


def build_once(
    trees: Trees, tree: Tree, commit: str, setup: str, generator: Generator, cancelled: Callable[[], bool]
) -> Generated | None:
    """Like `build`, but a build that passed before is copied in, and None is returned."""
    # Where each tree has a path of its own, a build's files may point at another tree.
    if trees.sandbox.inside(tree) == tree.repo or not changes_are_visible(trees.state):
        return build(trees, tree, commit, setup, generator, cancelled)
    kept = trees.state / "builds" / inputs_of_run(trees.mirror, trees.sandbox, commit, setup, origin_of(tree)).key
    if kept.exists():
        os.utime(kept)
        provide_data(trees, tree, setup, cancelled)
        trees.sandbox.run_script(tree, Command(_APPLY, env={"KEPT": str(kept)}, visible=(kept,)))
        return None
    before = list_files(tree)
    built = build(trees, tree, commit, setup, generator, cancelled)
    if not built or built.result.ok:
        with ignoring(OSError, doing="keep a build for the next tree"), scratch_folder(trees.state) as folder:
            save_changes(tree, before, folder / "build")
            kept.parent.mkdir(exist_ok=True)
            (folder / "build").rename(kept)
            remove_old(kept.parent, keep=_KEPT_BUILDS, idle_seconds=_IN_USE_SECONDS)
    return built
