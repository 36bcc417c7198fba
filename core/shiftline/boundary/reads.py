"""Which of a tree's files a command reads, as the kernel reports it, and in which of its steps."""

import os
import posixpath
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from shiftline.journal.record import Record
from shiftline.log import ignoring

_ANY_SUFFIX = "*"


class Reads(Record):
    """`files` gives the first step that opened each file. Unless they are `known`, every file counts as read.

    `folders` has every folder of the tree. Where a step listed one and went on to open all of its files of one suffix,
    it would have opened a new file of that suffix too. Those suffixes are given with their steps.
    """

    known: bool = False
    files: dict[str, int] = {}
    folders: dict[str, dict[str, int]] = {}

    def step_for(self, path: str, *, is_new: bool) -> int | None:
        """The first step that a change of this path can affect, if there is one."""
        if not self.known:
            return 0
        if path in self.folders:
            return min((step for file, step in self.files.items() if file.startswith(f"{path}/")), default=None)
        if not is_new:
            return self.files.get(path)
        suffixes = next(self.folders[name] for name in map(str, PurePosixPath(path).parents) if name in self.folders)
        return suffixes.get(PurePosixPath(path).suffix, suffixes.get(_ANY_SUFFIX))


class ReadWatch:
    """A command starts its step N by writing the file N in `markers`. What it reads during that write is ignored."""

    def __init__(self, root: Path, files: Collection[str], markers: Path | None = None) -> None:
        self._root = root
        self._files = files
        self._markers = markers
        self._folders = {".", *(str(parent) for path in files for parent in PurePosixPath(path).parents)}
        self._opened: dict[str, int] = {}
        self._known = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop, started = threading.Event(), threading.Event()
        reader = threading.Thread(target=self._read, args=(started, stop), name="file reads", daemon=True)
        reader.start()
        started.wait()
        try:
            yield
        finally:
            stop.set()
            reader.join()

    def reads(self, is_read_by_name: Callable[[str], bool]) -> Reads:
        """A file that `is_read_by_name`, such as a manifest, says nothing of the files beside it."""
        files = self._files
        opened = {path: self._opened[path] for path in files if path in self._opened}
        opened |= {path: 0 for path in files if path not in opened and self._is_linked_or_moved(path)}
        direct: dict[str, list[str]] = defaultdict(list)
        beneath: dict[str, list[str]] = defaultdict(list)
        for path in (path for path in files if not is_read_by_name(path)):
            direct[posixpath.dirname(path) or "."].append(path)
            for parent in PurePosixPath(path).parents:
                beneath[str(parent)].append(path)
        folders = {
            folder: _opened_whole(direct[folder] or beneath[folder], opened) if folder in self._opened else {}
            for folder in self._folders
        }
        return Reads(known=self._known, files=opened, folders=folders)

    def _is_linked_or_moved(self, path: str) -> bool:
        """Neither opens the file."""
        file = self._root / path
        return not os.path.lexists(file) or (file.is_file() and file.lstat().st_nlink > 1)

    def _read(self, started: threading.Event, stop: threading.Event) -> None:
        try:
            with ignoring(OSError, doing="watch what set-up reads, so every file counts as read"):
                self._known = sys.platform == "linux" and self._read_events(started, stop)
        finally:
            started.set()

    def _read_events(self, started: threading.Event, stop: threading.Event) -> bool:
        """False if the kernel dropped an event."""
        from inotify_simple import INotify, flags

        with INotify() as kernel:
            folders = {kernel.add_watch(self._root / name, flags.OPEN): name for name in self._folders}
            markers = kernel.add_watch(self._markers, flags.OPEN | flags.CLOSE_WRITE) if self._markers else None
            started.set()
            step, in_marker = 0, False
            while True:
                is_last = stop.is_set()
                for event in kernel.read(timeout=0 if is_last else 20):
                    if event.mask & flags.Q_OVERFLOW:
                        return False
                    if event.wd == markers and event.name.isdecimal():
                        step, in_marker = int(event.name), bool(event.mask & flags.OPEN)
                    elif event.wd in folders and event.mask & flags.OPEN and not in_marker:
                        self._opened.setdefault(_joined(folders[event.wd], event.name), step)
                if is_last:
                    return True


def _opened_whole(paths: list[str], opened: dict[str, int]) -> dict[str, int]:
    groups: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        groups[PurePosixPath(path).suffix].append(path)
        groups[_ANY_SUFFIX].append(path)
    whole = {suffix: group for suffix, group in groups.items() if all(path in opened for path in group)}
    return {suffix: min(opened[path] for path in group) for suffix, group in whole.items()}


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
