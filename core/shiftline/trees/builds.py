"""Building what a new checkout needs besides set-up's snapshot, and keeping that for later checkouts."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from shiftline.config.globs import matcher
from shiftline.git.objects import LINK, SUBMODULE
from shiftline.journal.record import Record
from shiftline.log import ignoring
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.old_folders import remove_old
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.checking_out import files_of
from shiftline.trees.copies import origin_of
from shiftline.trees.data import provide_data
from shiftline.trees.file_states import changes_are_visible, list_files, save_changes
from shiftline.trees.generation import Generated, generate
from shiftline.trees.generators import Generator
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_read_by_name
from shiftline.trees.outdating import outdated_by, outdating
from shiftline.trees.reads import ReadWatch
from shiftline.trees.repeating import repeat_setup

_RECORD = "build.json"
_GIT_HEAD = ".git/HEAD"
_KEPT_BUILDS = 6
_IN_USE_SECONDS = 300
_APPLY = r"""set -e -o pipefail; while IFS= read -rd '' path; do
    case $path in repo/*) printf '%s\0' "./${path#repo/}" ;; home/*) printf '%s\0' "$HOME/${path#home/}" ;; esac
done <"$KEPT/removed" | xargs -0r rm -rf --
cp -a --remove-destination "$KEPT/repo/." .; cp -a --remove-destination "$KEPT/home/." "$HOME" """


class Build(Record):
    """`generated` is the result of rebuilding generated code, or of repeating set-up if that failed.

    `opened` are the files and folders of `commit` that the build read, or None if that is not known.
    """

    commit: str
    generated: Generated | None = None
    opened: frozenset[str] | None = frozenset()


def build(
    trees: Trees,
    tree: Tree,
    commit: str,
    setup: str,
    generator: Generator,
    cancelled: Callable[[], bool],
    *,
    reuse: bool = False,
) -> Build:
    """Repeat set-up if `commit` outdates it, put in the base's data, and rebuild generated code.

    With `reuse`, a build that passed before is copied in instead, if it read no file that differs.
    """
    installation = installation_in(tree)
    outdated = outdating(trees.config, trees.mirror, installation, commit, generator) if installation else {}
    if not (generator.command or outdated):
        provide_data(trees, tree, setup, cancelled)
        return Build(commit=commit)
    # Where each tree has a path of its own, a build's files may point at another tree.
    can_keep = trees.sandbox.has_fixed_path and changes_are_visible(trees.state)
    inputs = inputs_of_run(trees.mirror, trees.sandbox, commit, setup, origin_of(tree))
    folder, family = trees.state / "builds", replace(inputs, tree=None).key
    for kept in folder.glob(f"{family}-*") if reuse and can_keep else ():
        if (known := _record_in(kept)) and _fits(trees, tree, known, commit):
            os.utime(kept)
            provide_data(trees, tree, setup, cancelled)
            trees.sandbox.run_script(tree, Command(_APPLY, env={"KEPT": str(kept)}, visible=(kept,)))
            return known
    kept = folder / f"{family}-{inputs.tree}"
    before = list_files(tree) if can_keep and not kept.exists() else None
    watch = ReadWatch(tree.repo, files_of(trees.mirror, commit))
    git_watch = ReadWatch(tree.repo, [_GIT_HEAD])
    with watch.watching():
        repeated = repeat_setup(trees, tree, commit, setup, generator, cancelled)
        if repeated and not repeated.ok:
            generated: Generated | None = Generated(trees.config.product.setup, repeated)
        else:
            provide_data(trees, tree, setup, cancelled)
            with git_watch.watching():
                generated = generate(trees, tree, commit, setup, cancelled)
    reads = watch.reads(partial(is_read_by_name, trees.config.product))
    # Git can give a generator any file without opening it.
    is_known = watch.opened is not None and git_watch.opened is not None and _GIT_HEAD not in git_watch.opened
    opened = frozenset({*(watch.opened or ()), *reads.files, *outdated}) if is_known else None
    built = Build(commit=commit, generated=generated, opened=opened)
    if before is not None and (not generated or generated.result.ok):
        with ignoring(OSError, doing="keep a build for the next tree"), scratch_folder(trees.state) as scratch:
            save_changes(tree, before, scratch / "build")
            (scratch / "build" / _RECORD).write_text(built.model_dump_json())
            folder.mkdir(exist_ok=True)
            (scratch / "build").rename(kept)
            remove_old(folder, keep=_KEPT_BUILDS, idle_seconds=_IN_USE_SECONDS)
    return built


def _record_in(kept: Path) -> Build | None:
    with ignoring(OSError, ValidationError, doing="read a kept build"):
        return Build.model_validate_json((kept / _RECORD).read_bytes())
    return None


def _fits(trees: Trees, tree: Tree, known: Build, commit: str) -> bool:
    """Whether `commit` would build the same.

    A build can look for a file without opening it. So only a test may come or go, in a folder that was not listed.
    A link or a submodule is read under other paths, so neither may differ.
    """
    git, installation = trees.mirror.git, installation_in(tree)
    if not git.resolve(known.commit):
        return False
    differences = git.differences(known.commit, commit)
    if not differences or known.opened is None:
        return not differences
    is_test = matcher(trees.config.product.tests).match_file
    lasting = set(git.names_at_top(known.commit)).intersection(git.names_at_top(commit))
    for path, sides in differences.items():
        if any(side and side.startswith((LINK, SUBMODULE)) for side in sides):
            return False
        comes_or_goes = None in sides
        listed = set(map(str, PurePosixPath(path).parents)) if comes_or_goes else set()
        if path.partition("/")[0] in lasting:
            listed.discard(".")
        if known.opened & {path, *listed} or (comes_or_goes and not is_test(path)):
            return False
    changed = {path: before is None for path, (before, _) in differences.items()}
    return not (installation and outdated_by(trees.config, trees.mirror, installation, Generator(), changed))
