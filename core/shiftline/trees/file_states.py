"""Finding what has changed in a tree, by each file's inode and status-change time.

The kernel sets those, and no command can choose them. Paths start at the tree's folder, as in `repo/app/views.py`.
"""

import mmap
import os
import posixpath
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from shiftline.log import log
from shiftline.sandbox.base import Tree

PARTS = ("repo", "home")
GIT_FOLDER = "repo/.git"
FOLDER = "d"
# How many processes read or write a tree at once.
WORKERS = min(os.cpu_count() or 1, 4)
_MOST_ARGUMENTS = 1000
# A file system's timestamps advance at least once in this time.
_TICK_SECONDS = 0.015


def states_in(folder: Path) -> set[bytes]:
    """A row for each of a tree's files outside its own `.git`, which differs once the file has changed."""
    outside_git = ("-path", GIT_FOLDER, "-prune", "-o")
    rows = _find(folder, *PARTS, "-maxdepth", "2", *outside_git)
    # The time goes into one system call for each file, so several cores share the deeper folders.
    deeper = [path for path, kind in kinds(rows).items() if kind == FOLDER and path.count("/") == 2]
    count = min(max(WORKERS, len(deeper) // _MOST_ARGUMENTS), len(deeper))
    with ThreadPoolExecutor(WORKERS, "file states") as pool:
        return rows.union(*pool.map(lambda share: _find(folder, *deeper[share::count]), range(count)))


def states_of(folder: Path, paths: Collection[str]) -> set[bytes]:
    """The rows of just these paths."""
    return _find(folder, *paths, "-maxdepth", "0") if paths else set()


def kinds(rows: Iterable[bytes]) -> dict[str, str]:
    """Each row's path, with find's letter for its type."""
    fields = (os.fsdecode(row).split(" ", 3) for row in rows)
    return {path: kind for _, _, kind, path in fields}


def await_next_tick() -> None:
    """Wait until a later write cannot get the same time as the last one. Call it after taking rows."""
    time.sleep(_TICK_SECONDS)


def list_files(tree: Tree) -> set[bytes]:
    """The state of a tree's files outside any `.git`, for `save_changes`."""
    rows = _find(tree.folder, *PARTS, "-name", ".git", "-prune", "-o")
    await_next_tick()
    return rows


def save_changes(tree: Tree, before: set[bytes], store: Path) -> list[Path]:
    """Put what has changed in a tree since `list_files` into the new folder `store`. Returns the outermost new paths.

    Its file `removed` lists the paths that are gone or replaced, and `repo` and `home` hold what is new.
    """
    now = list_files(tree)
    old, new = kinds(before - now), kinds(now - before)
    folders = {path for path, kind in old.items() if kind == FOLDER == new.get(path)}
    for name in PARTS:
        (store / name).mkdir(parents=True)
    (store / "removed").write_bytes(b"".join(os.fsencode(path) + b"\0" for path in outermost(old.keys() - folders)))
    copy_paths(tree.folder, added := outermost(new.keys() - folders), store)
    return list(map(Path, added))


@cache
def changes_are_visible(folder: Path) -> bool:
    """Whether this file system notes even a write through a memory map, and this machine's find can list it."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"a")
            with mmap.mmap(file.fileno(), 1) as mapped:
                first_byte, before = mapped[0], os.fstat(file.fileno()).st_ctime_ns
                await_next_tick()
                mapped[0] = first_byte + 1
            noted = os.fstat(file.fileno()).st_ctime_ns != before
        return noted and bool(states_of(folder, ["."]))
    except OSError as error:
        log.info("copies of a snapshot cannot be reused in %s: %s", folder, error)
        return False


def outermost(paths: Collection[str]) -> list[str]:
    """Those paths whose folder is not among them. A listing has all that lies between a folder and its files."""
    return [path for path in paths if posixpath.dirname(path) not in paths]


def copy_paths(source: Path, paths: Iterable[str], target: Path) -> None:
    """Copy with cp, which shares blocks where it can and is several times faster than Python."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[posixpath.dirname(path)].append(source / path)
    for folder, files in by_folder.items():
        (target / folder).mkdir(parents=True, exist_ok=True)
        command = ["cp", "-a", "--", *map(str, files), str(target / folder)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.partition("\n")[0]
            raise OSError(f"The set-up snapshot could not be copied: {cause}")


def _find(folder: Path, *arguments: str) -> set[bytes]:
    """List each file's inode, change time, type and path. TZ is set to save a time zone lookup per file."""
    command = ["find", *arguments, "-printf", r"%i %C@ %y %p\0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, env={"PATH": os.defpath, "TZ": "UTC0"})
    if done.returncode:
        raise OSError(done.stderr[:200].decode(errors="replace"))
    return set(done.stdout.split(b"\0")[:-1])
