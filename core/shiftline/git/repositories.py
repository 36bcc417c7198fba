"""What a line keeps between git calls for each repository: one `cat-file` process, and answers that cannot change."""

import os
import subprocess
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from shiftline.disk import stamp_of
from shiftline.git.objects import GitObject, Request, read_answer
from shiftline.log import log
from shiftline.secrets import NO_SECRETS, Secrets

_MAX_REPOSITORIES = 8
_MAX_CACHED_BYTES = 32_000_000
_MAX_CACHED_ANSWERS = 500

# A command's exit code and output.
Answer = tuple[int, bytes]


class Repository:
    """One repository's reader and cached results. Any thread may use it."""

    def __init__(self, stamp: object) -> None:
        self.stamp = stamp
        self._reader: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._reading = threading.Lock()
        self._answers: dict[tuple[str, ...], Answer] = {}
        self._caching = threading.Lock()
        # For each test of `Git.select`, the paths that it picked in the latest commits.
        self.selections: dict[Hashable, dict[str, Mapping[str, str]]] = {}

    def read(
        self, request: Request, names: Sequence[str], command: Callable[[], tuple[list[str], Mapping[str, str]]]
    ) -> list[GitObject | None] | None:
        """Read objects through the process that `command` starts. None if the caller must run git itself."""

        with self._reading:
            if self._closed:
                return None
            # After any error, even an interrupt, half an answer may be left in the pipe. That reader is not used again.
            reader = self._reader or _start(*command())
            self._reader = None
            try:
                found = [_ask(reader, request, name) for name in names]
                self._reader = reader
                return found
            except (OSError, EOFError) as error:
                log.info("could not read git objects through the open process: %s", error)
                return None
            finally:
                if self._reader is None:
                    _end(reader)

    def recall(self, args: tuple[str, ...]) -> Answer | None:
        return self._answers.get(args)

    def remember(self, args: tuple[str, ...], answer: Answer) -> None:
        """Cache a result, and drop the oldest ones when the cache is full."""
        with self._caching:
            self._answers[args] = answer
            size = sum(len(output) for _, output in self._answers.values())
            while size > _MAX_CACHED_BYTES or len(self._answers) > _MAX_CACHED_ANSWERS:
                size -= len(self._answers.pop(next(iter(self._answers)))[1])

    def close(self) -> None:
        with self._reading:
            self._closed = True
            if self._reader:
                _end(self._reader)
                self._reader = None


def _start(argv: list[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start the reader. It ends when this process does, since its input then closes."""
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, start_new_session=True)


def _ask(reader: subprocess.Popen[bytes], request: Request, name: str) -> GitObject | None:
    assert reader.stdin and reader.stdout
    reader.stdin.write(f"{request} {name}\n".encode())
    reader.stdin.flush()
    return read_answer(request, reader.stdout)


def _end(reader: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes the pipes and waits for the process.
    with suppress(BrokenPipeError), reader:
        reader.kill()


# The open repositories of each line, least recently used first. A line is identified by its `Secrets`.
_open: WeakKeyDictionary[Secrets, dict[Path, Repository]] = WeakKeyDictionary()
_opening = threading.Lock()


def git_folder_of(folder: Path) -> Path | None:
    """The git folder of a bare repository, or of the top of a work tree with a `.git` folder. Otherwise None."""
    if _inside(folder, ".git").exists():
        folder = _inside(folder, ".git")
    return folder if _inside(folder, "objects").is_dir() and _inside(folder, "HEAD").exists() else None


@lru_cache
def _inside(folder: Path, name: str) -> Path:
    """`folder / name`. Every read of an object needs several, and joining one takes longer than its `stat`."""
    return folder / name


def _packs(git_folder: Path) -> set[str]:
    try:
        with os.scandir(_inside(git_folder, "objects/pack")) as files:
            return {file.name for file in files if file.name.startswith("pack-") and file.name.endswith(".pack")}
    except OSError:
        return set()


def open_repository(folder: Path, secrets: Secrets) -> Repository | None:
    """The cached `Repository` for a folder. None for work that belongs to no line, since nothing would close it."""
    git_folder = None if secrets is NO_SECRETS else git_folder_of(folder)
    if git_folder is None:
        return None
    # A running git sees new objects and refs. It misses a repository that was replaced, damaged, deepened or pruned.
    # Packs are compared by name, since making a pack for a tree puts a temporary file in their folder.
    stamp = [*(stamp_of(_inside(git_folder, name)) for name in ("HEAD", "config", "shallow")), _packs(git_folder)]
    outdated = []
    with _opening:
        repositories = _open.setdefault(secrets, {})
        repository = repositories.pop(folder, None)
        if repository and repository.stamp != stamp:
            outdated.append(repository)
            repository = None
        repository = repositories[folder] = repository or Repository(stamp)
        if len(repositories) > _MAX_REPOSITORIES:
            outdated.append(repositories.pop(next(iter(repositories))))
    for old in outdated:
        old.close()
    return repository


def close_repositories(secrets: Secrets) -> None:
    """End one line's `cat-file` processes. A later read starts another."""
    with _opening:
        repositories = _open.pop(secrets, {})
    for repository in repositories.values():
        repository.close()
