"""Copies of a snapshot with a checkout in them. Both are slow to make, so a tree's files are kept afterwards.

The next tree undoes whatever commands changed in them, and git then writes only the files in which the commits differ.
An overlay mount would need rights that Ubuntu withholds, and in a user namespace it cannot rename a folder.
"""

import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shiftline.disk import remove_tree, stamp_of
from shiftline.git import GitError
from shiftline.git.objects import SUBMODULE, TREE
from shiftline.journal.record import Record
from shiftline.log import ignoring, log
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Tree
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.checking_out import conversions_in
from shiftline.trees.file_states import (
    FOLDER,
    GIT_FOLDER,
    PARTS,
    await_next_tick,
    changes_are_visible,
    copy_paths,
    kinds,
    outermost,
    states_in,
    states_of,
)
from shiftline.trees.installing import INSTALLATION

# `origin` names the snapshot that a tree was copied from. The others describe the tree before any command ran in it,
# and lie where no command can reach: the states of its files, git's index, and a `_Checkout`.
_ORIGIN, _LISTING, _INDEX, _CHECKOUT = "origin", "listing", "index", "checkout.json"
_KEPT = (*PARTS, _LISTING, _INDEX, _CHECKOUT)
_KEPT_COPIES = 4
# Past this many changed paths, a new copy is quicker.
_MOST_RESTORED = 2000
_GONE = ""


class _Checkout(Record):
    """What git wrote into a copy. If it `displaces` anything of the snapshot, git alone cannot take it out again."""

    commit: str
    conversions: str
    displaces: bool


@dataclass(frozen=True)
class _Reused:
    """A used copy keeps the files of `commit`. `rows` are their states, but for the paths that will be `touched`."""

    commit: str
    rows: set[bytes]
    touched: set[str]


def empty_snapshot(state: Path) -> Tree:
    """What a tree without set-up is copied from."""
    snapshot = Tree(state / "checkouts")
    for folder in (snapshot.repo, snapshot.home):
        folder.mkdir(parents=True, exist_ok=True)
    return snapshot


@contextmanager
def filling(mirror: Mirror, snapshot: Tree, tree: Tree, commit: str) -> Iterator[None]:
    """Give a tree that has no folders yet the files of `snapshot`. The block must check `commit` out, and no more."""
    if (snapshot.folder / INSTALLATION).exists():
        shutil.copyfile(snapshot.folder / INSTALLATION, tree.folder / INSTALLATION)
    if not changes_are_visible(snapshot.folder.parent):
        copy_paths(snapshot.folder, PARTS, tree.folder)
        yield
        return
    conversions = conversions_in(mirror, commit)
    reused = _fill(mirror, snapshot, tree, commit, conversions)
    yield
    (tree.folder / _ORIGIN).write_text(_identity(snapshot, mirror.state))
    with ignoring(OSError, doing="list a tree's files, so they will not be reused"):
        written = _written(mirror, reused.commit if reused else None, commit)
        checkout = _Checkout(commit=commit, conversions=conversions, displaces=_displaces(snapshot, written))
        if reused and not checkout.displaces and len(written) <= _MOST_RESTORED:
            rows = reused.rows | states_of(tree.folder, reused.touched)
        else:
            rows = states_in(tree.folder)
        (tree.folder / _LISTING).write_bytes(b"\0".join(rows))
        shutil.copyfile(tree.folder / GIT_FOLDER / "index", tree.folder / _INDEX)
        (tree.folder / _CHECKOUT).write_text(checkout.model_dump_json())
        await_next_tick()


def keep_for_reuse(mirror: Mirror, tree: Tree) -> None:
    """Take the files out of a tree that is about to be removed. The caller removes what is left."""
    if not ((tree.folder / _ORIGIN).exists() and (tree.folder / _CHECKOUT).exists()):
        return
    with ignoring(OSError, ValueError, GitError, doing="keep a copy of the snapshot for the next tree"):
        origin = (tree.folder / _ORIGIN).read_text()
        (tree.folder / _ORIGIN).unlink()
        snapshot = Tree(mirror.state / origin.partition(" ")[0])
        if origin != _identity(snapshot, mirror.state) or len(_used_copies(snapshot)) >= _KEPT_COPIES:
            return
        kept = Tree(tree.folder / "kept")
        kept.folder.mkdir()
        for name in _KEPT:
            (tree.folder / name).rename(kept.folder / name)
        committed = mirror.git.names_at_top(_checkout_in(kept.folder).commit)
        for file in [*kept.repo.iterdir(), *kept.home.iterdir()]:
            is_committed = file.parent == kept.repo and file.name in committed
            if not (is_committed or os.path.lexists(snapshot.folder / file.relative_to(kept.folder))):
                _remove(file)
        (snapshot.folder / "copies").mkdir(exist_ok=True)
        kept.folder.rename(snapshot.folder / "copies" / uuid.uuid4().hex)


def origin_of(tree: Tree) -> str:
    """Identify the snapshot that a tree was copied from. It is empty if there is none."""
    file = tree.folder / _ORIGIN
    return file.read_text() if file.exists() else ""


def _identity(snapshot: Tree, state: Path) -> str:
    """Identify one build of a snapshot. A rebuilt snapshot has the same name, but may hold other files."""
    return f"{snapshot.folder.relative_to(state)} {stamp_of(snapshot.folder / INSTALLATION)}"


def _used_copies(snapshot: Tree) -> list[Path]:
    return list((snapshot.folder / "copies").glob("*"))


def _checkout_in(copy: Path) -> _Checkout:
    return _Checkout.model_validate_json((copy / _CHECKOUT).read_bytes())


def _fill(mirror: Mirror, snapshot: Tree, tree: Tree, commit: str, conversions: str) -> _Reused | None:
    """Fill the tree from a used copy, or else from the snapshot. Returns None if no checkout is left in it."""
    with scratch_folder(mirror.state) as room:
        reused, is_restored = None, False
        if _take_used_copy(snapshot, copy := room / "copy"):
            with ignoring(OSError, ValueError, GitError, doing="reuse a copy of the snapshot"):
                reused, is_restored = _restore(mirror, snapshot, copy, commit, conversions), True
        if not is_restored:
            copy_paths(snapshot.folder, PARTS, tree.folder)
            return None
        for name in PARTS:
            (copy / name).rename(tree.folder / name)
        if reused:
            (tree.folder / GIT_FOLDER).mkdir()
            # Git reads every file again that is as new as the index. These are known to be unchanged.
            (copy / _INDEX).rename(tree.folder / GIT_FOLDER / "index").touch()
        return reused


def _take_used_copy(snapshot: Tree, target: Path) -> bool:
    for copy in _used_copies(snapshot):
        try:
            copy.rename(target)
            return True
        except FileNotFoundError:
            log.debug("another tree took the copy %s first", copy.name)
    return False


def _restore(mirror: Mirror, snapshot: Tree, copy: Path, commit: str, conversions: str) -> _Reused | None:
    """Leave in a used copy the snapshot, and the untouched files of its checkout if git can make `commit` of those."""
    checkout = _checkout_in(copy)
    before, now = set((copy / _LISTING).read_bytes().split(b"\0")), states_in(copy)
    changed = before - now
    if len(changed) > _MOST_RESTORED:
        raise OSError(f"{len(changed):,} of its files have changed")
    expected, found = kinds(changed), kinds(now - before)
    folders = {path for path, kind in expected.items() if kind == FOLDER == found.get(path)}
    stays = checkout.conversions == conversions and not checkout.displaces
    written = _written(mirror, checkout.commit, commit) if stays else _written(mirror, None, checkout.commit)
    if stays:
        # Git would leave a folder behind if a command had emptied it.
        gone = {path for path, kind in written.items() if kind == _GONE and not os.path.lexists(snapshot.folder / path)}
    else:
        gone = written.keys() - {path for path, are_folders in _shared_with(snapshot, written).items() if are_folders}
    present = found.keys() | (gone - expected.keys())
    folders -= gone
    # Removal comes first, so that nothing is then written through a link that a command left.
    for path in (removed := outermost(present - folders)):
        _remove(copy / path)
    absent = outermost((expected.keys() | gone) - folders)
    copy_paths(snapshot.folder, [path for path in absent if os.path.lexists(snapshot.folder / path)], copy)
    folders.update(map(posixpath.dirname, [*removed, *absent]))
    (as_git_makes_it := copy / "new").mkdir()
    for path in folders:
        _reset_folder(snapshot.folder / path if (snapshot.folder / path).is_dir() else as_git_makes_it, copy / path)
    if not stays:
        return None
    touched = {"repo", *expected, *folders, *written}
    names = set(map(os.fsencode, touched))
    return _Reused(checkout.commit, {row for row in before if row.split(b" ", 3)[3] not in names}, touched - gone)


def _written(mirror: Mirror, before: str | None, commit: str) -> dict[str, str]:
    """The kind of each file and folder that git writes or removes on its way to `commit`, parents first."""
    modes = mirror.git.modes_changed(before, commit).items()
    named = {"000000": _GONE, TREE: FOLDER, SUBMODULE: FOLDER}
    return {f"repo/{path}": named.get(mode, "f") for path, mode in modes}


def _shared_with(snapshot: Tree, written: Mapping[str, str]) -> dict[str, bool]:
    """Those of the `written` paths that the snapshot has too, and whether both are folders. No link is followed."""
    shared: dict[str, bool] = {}
    for path, kind in written.items():
        folder = path.rpartition("/")[0]
        if kind != _GONE and shared.get(folder, folder == "repo") and os.path.lexists(file := snapshot.folder / path):
            shared[path] = kind == FOLDER and file.is_dir() and not file.is_symlink()
    return shared


def _displaces(snapshot: Tree, written: Mapping[str, str]) -> bool:
    """Whether git replaced a file of the snapshot, or used an empty folder, which it would remove with its files."""
    shared = _shared_with(snapshot, written).items()
    return not all(are_folders and any((snapshot.folder / path).iterdir()) for path, are_folders in shared)


def _reset_folder(original: Path, folder: Path) -> None:
    for name in set(os.listxattr(folder)) - set(os.listxattr(original)):
        os.removexattr(folder, name)
    shutil.copystat(original, folder)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink()
