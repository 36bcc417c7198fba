"""Copies of a snapshot. Copying is slow, so a tree's copy is kept afterwards, and the next tree undoes its changes.

A change is found by a file's inode and status-change time, which the kernel sets and no command can choose.
An overlay mount would need rights that Ubuntu withholds, and in a user namespace it cannot rename a folder.
"""

import mmap
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

from shiftline.disk import remove_tree
from shiftline.log import ignoring, log
from shiftline.sandbox.base import Tree
from shiftline.trees.installing import INSTALLATION

_PARTS = ("repo", "home")
# `origin` names the snapshot that a tree was copied from. `listing` lists the copy's files when it was new.
_ORIGIN, _LISTING = "origin", "listing"
_KEPT_COPIES = 4
# Past this many changed paths, a new copy is quicker.
_MOST_RESTORED = 2000
# A file system's timestamps advance at least once in this time.
_TICK_SECONDS = 0.015


def fill_from(snapshot: Tree, tree: Tree, spare_room: Path) -> None:
    """Give a tree that has no folders yet the files of `snapshot`. `spare_room` is an empty folder on the same disk."""
    if not changes_are_visible(snapshot.folder.parent):
        _copy([snapshot.repo, snapshot.home], tree.folder)
        return
    if _take_used_copy(snapshot, spare_room / "copy"):
        for name in (*_PARTS, _LISTING):
            (spare_room / "copy" / name).rename(tree.folder / name)
    else:
        _copy([snapshot.repo, snapshot.home], tree.folder)
        with ignoring(OSError, doing="list a copy of the snapshot, so it will not be reused"):
            (tree.folder / _LISTING).write_bytes(_find(tree.folder, *_PARTS))
        time.sleep(_TICK_SECONDS)
    (tree.folder / _ORIGIN).write_text(_identity(snapshot))


def keep_for_reuse(tree: Tree, snapshots: Path) -> None:
    """Take the copy out of a tree that is about to be removed. The caller removes what is left."""
    if not ((tree.folder / _ORIGIN).exists() and (tree.folder / _LISTING).exists()):
        return
    with ignoring(OSError, doing="keep a copy of the snapshot for the next tree"):
        origin = (tree.folder / _ORIGIN).read_text()
        (tree.folder / _ORIGIN).unlink()
        snapshot = Tree(snapshots / origin.partition(" ")[0])
        if origin != _identity(snapshot) or len(_used_copies(snapshot)) >= _KEPT_COPIES:
            return
        kept = tree.folder / "kept"
        kept.mkdir()
        for name in (*_PARTS, _LISTING):
            (tree.folder / name).rename(kept / name)
        for name in _PARTS:
            for entry in list((kept / name).iterdir()):
                if not os.path.lexists(snapshot.folder / name / entry.name):
                    _remove(entry)
        (snapshot.folder / "copies").mkdir(exist_ok=True)
        kept.rename(snapshot.folder / "copies" / uuid.uuid4().hex)


def origin_of(tree: Tree) -> str:
    """Identify the snapshot that a tree was copied from. It is empty if there is none."""
    file = tree.folder / _ORIGIN
    return file.read_text() if file.exists() else ""


def list_files(tree: Tree) -> set[bytes]:
    """The state of a tree's files outside `.git`, for `save_changes`."""
    rows = _find(tree.folder, *_PARTS, "-name", ".git", "-prune", "-o")
    time.sleep(_TICK_SECONDS)
    return set(rows.split(b"\0"))


def save_changes(tree: Tree, before: set[bytes], store: Path) -> list[Path]:
    """Put what has changed in a tree since `list_files` into the new folder `store`. Returns the outermost new paths.

    Its file `removed` lists the paths that are gone or replaced, and `repo` and `home` hold what is new.
    """
    now = list_files(tree)
    old, new = _kinds(before - now), _kinds(now - before)
    folders = {path for path, kind in old.items() if kind == "d" and new.get(path) == "d"}
    for name in _PARTS:
        (store / name).mkdir(parents=True)
    (store / "removed").write_bytes(b"".join(bytes(path) + b"\0" for path in _outermost(old.keys() - folders)))
    made: dict[Path, list[Path]] = {}
    for path in (added := _outermost(new.keys() - folders)):
        made.setdefault(path.parent, []).append(tree.folder / path)
    for parent, sources in made.items():
        (store / parent).mkdir(parents=True, exist_ok=True)
        _copy(sources, store / parent)
    return added


@cache
def changes_are_visible(folder: Path) -> bool:
    """Whether this file system notes even a write through a memory map, and this machine's find can list it."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"a")
            with mmap.mmap(file.fileno(), 1) as mapped:
                first_byte, before = mapped[0], os.fstat(file.fileno()).st_ctime_ns
                time.sleep(_TICK_SECONDS)
                mapped[0] = first_byte + 1
            noted = os.fstat(file.fileno()).st_ctime_ns != before
        return noted and bool(_find(folder, ".", "-maxdepth", "0"))
    except OSError as error:
        log.info("copies of a snapshot cannot be reused in %s: %s", folder, error)
        return False


def _identity(snapshot: Tree) -> str:
    """Identify one build of a snapshot. A rebuilt snapshot has the same name, but may hold other files."""
    return f"{snapshot.folder.name} {(snapshot.folder / INSTALLATION).stat().st_mtime_ns}"


def _used_copies(snapshot: Tree) -> list[Path]:
    return list((snapshot.folder / "copies").glob("*"))


def _take_used_copy(snapshot: Tree, target: Path) -> bool:
    for copy in _used_copies(snapshot):
        try:
            copy.rename(target)
        except FileNotFoundError:
            log.debug("another tree took the copy %s first", copy.name)
            continue
        with ignoring(OSError, doing="reuse a copy of the snapshot"):
            return _restore(snapshot.folder, target)
        return False
    return False


def _restore(snapshot: Path, copy: Path) -> bool:
    """Make a used copy equal to the snapshot again. False if too much of it has changed."""
    before = set((copy / _LISTING).read_bytes().split(b"\0"))
    now = set(_find(copy, *_PARTS).split(b"\0"))
    expected, found = _kinds(before - now), _kinds(now - before)
    if len(expected) > _MOST_RESTORED:
        return False
    folders = {path for path, kind in expected.items() if kind == "d" and found.get(path) == "d"}
    # Removal comes first, so that nothing is then written through a link that a command left.
    for path in _outermost(found.keys() - folders):
        _remove(copy / path)
    missing: dict[Path, list[Path]] = {}
    for path in _outermost(expected.keys() - folders):
        missing.setdefault(path.parent, []).append(snapshot / path)
    for parent, sources in missing.items():
        _copy(sources, copy / parent)
    for path in folders | missing.keys():
        _reset_folder(snapshot / path, copy / path)
    return True


def _kinds(rows: set[bytes]) -> dict[Path, str]:
    fields = (os.fsdecode(row).split(" ", 3) for row in rows)
    return {Path(path): kind for _, _, kind, path in fields}


def _outermost(paths: set[Path]) -> list[Path]:
    return [path for path in paths if paths.isdisjoint(path.parents)]


def _reset_folder(original: Path, folder: Path) -> None:
    for name in set(os.listxattr(folder)) - set(os.listxattr(original)):
        os.removexattr(folder, name)
    shutil.copystat(original, folder)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink()


def _find(folder: Path, *arguments: str) -> bytes:
    """List each file's inode, change time, type and path. TZ is set to save a time zone lookup per file."""
    command = ["find", *arguments, "-printf", r"%i %C@ %y %p\0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, env={"PATH": os.defpath, "TZ": "UTC0"})
    if done.returncode:
        raise OSError(done.stderr[:200].decode(errors="replace"))
    return done.stdout


def _copy(sources: list[Path], folder: Path) -> None:
    """Copy with cp, which shares blocks where it can and is several times faster than Python."""
    done = subprocess.run(["cp", "-a", "--", *sources, folder], capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.partition("\n")[0]
        raise OSError(f"The set-up snapshot could not be copied: {cause}")
