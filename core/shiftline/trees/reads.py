"""Which of a tree's files a command reads, as the kernel reports it, and in which of its steps."""

import os
import stat
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from shiftline.journal.record import Record
from shiftline.log import ignoring
from shiftline.shell.paths import join

_ANY_SUFFIX = "*"


class Reads(Record):
    """`files` gives the first step that opened each file. Unless they are `known`, every file counts as read.

    `folders` has every folder of the tree. Where a step listed one and went on to open its files of one suffix,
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
    """Records the files that a command opens. It marks step N by writing `markers/N`; reads meanwhile are ignored."""

    def __init__(
        self, root: Path, files: Collection[str], markers: Path | None = None, opened: Mapping[str, int] = {}
    ) -> None:
        self._root = root
        self._files = files
        self._markers = markers
        self._folders = {".", *(parent for folder in set(map(_folder_of, files)) for parent in _up_from(folder))}
        self._opened = dict(opened)
        self._known = False

    @property
    def opened(self) -> dict[str, int] | None:
        """The first step to open each file and folder, with those given at the start. None if that is not known."""
        return self._opened if self._known else None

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
        """What was read. Opening a file that `is_read_by_name` does not imply that its neighbours would be opened."""
        files = self._files
        opened = {path: self._opened[path] for path in files if path in self._opened}
        bare = set()
        for path in (path for path in files if path not in opened):
            info = _status_of(f"{self._root}/{path}")
            # A step can move or hard-link a file without opening it, and a copy takes a link or an empty file so.
            if info is None or (stat.S_ISREG(info.st_mode) and info.st_nlink > 1):
                opened[path] = 0
            elif stat.S_ISLNK(info.st_mode) or (stat.S_ISREG(info.st_mode) and not info.st_size):
                bare.add(path)
        direct: dict[str, list[str]] = defaultdict(list)
        beneath: dict[str, list[str]] = defaultdict(list)
        for path in (path for path in files if not (is_read_by_name(path) or path in bare)):
            direct[_folder_of(path)].append(path)
        for folder, paths in list(direct.items()):
            for parent in _up_from(folder):
                beneath[parent] += paths
        folders: dict[str, dict[str, int]] = {folder: {} for folder in self._folders}
        for folder in self._folders & self._opened.keys():
            # Half of the files is enough, since tests often lie beside the code unread. At the root, all must be read.
            folders[folder] = _taken_by_suffix(direct[folder] or beneath[folder], opened, 1 if folder == "." else 0.5)
        others = Reads(known=True, files=opened, folders=folders)
        opened |= {path: step for path in bare if (step := self._step_for_bare(path, others)) is not None}
        return Reads(known=self._known, files=opened, folders=folders)

    def _step_for_bare(self, path: str, others: Reads) -> int | None:
        """The first step that uses a link or an empty file. A read through a link is reported on its target."""
        target = os.path.relpath(os.path.realpath(self._root / path), os.path.realpath(self._root))
        steps = (others.step_for(path, is_new=True), others.step_for(target, is_new=False))
        return min((step for step in steps if step is not None), default=None)

    def _read(self, started: threading.Event, stop: threading.Event) -> None:
        try:
            with ignoring(OSError, doing="watch what set-up reads, so every file counts as read"):
                self._known = sys.platform == "linux" and self._read_events(started, stop)
        finally:
            started.set()

    def _read_events(self, started: threading.Event, stop: threading.Event) -> bool:
        """Record the opened files until `stop` is set. Returns False if the kernel dropped an event."""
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
                        self._opened.setdefault(join(folders[event.wd], event.name) or ".", step)
                if is_last:
                    return True


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def _up_from(folder: str) -> list[str]:
    return [folder, *map(str, PurePosixPath(folder).parents)]


def _status_of(file: str) -> os.stat_result | None:
    try:
        return os.lstat(file)
    except OSError:
        return None


def _taken_by_suffix(paths: list[str], opened: dict[str, int], share: float) -> dict[str, int]:
    """For each suffix with at least `share` of its files opened, the first step to open one. `*` needs all files."""
    groups: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        groups[PurePosixPath(path).suffix].append(path)
        groups[_ANY_SUFFIX].append(path)
    steps = {suffix: [opened[path] for path in group if path in opened] for suffix, group in groups.items()}
    return {
        suffix: min(found)
        for suffix, found in steps.items()
        if len(found) >= len(groups[suffix]) * (1 if suffix == _ANY_SUFFIX else share)
    }
