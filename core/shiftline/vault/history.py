"""The vault's git history. Each change gets one commit, which contains nothing else."""

import hashlib
import json
import math
import stat
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError
from shiftline.git import LINE_IDENTITY, Git, GitError
from shiftline.git.repositories import git_folder_of
from shiftline.vault.tickets import number_of

_LOCK_WAIT_SECONDS = 5
_FEW_PATHS = 4
_MANY_PATHS = 100
_PATHS_ON_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")


class VaultBusy(ShiftlineError):
    """The operator, or a program of theirs, is in the middle of something in the vault."""


class VaultHistory:
    """Commits changes to the vault. Call every method with the vault's lock held."""

    def __init__(self, git: Git, private: Path) -> None:
        self.git = git
        self._root = git.folder
        self._pending = private / "pending-commit.json"
        self._highest = private / "highest-id.json"

    def prepare(self, contents: Mapping[str, bytes | None], message: str) -> None:
        """Record a write in advance. Uncommitted edits to these notes are first committed as the operator's."""
        self.wait_until_free()
        self.finish()
        if present := [path for path in contents if (self._root / path).exists()]:
            self.commit(present, f"Edit {', '.join(present)}"[:200])
        digests = {path: _digest(content) for path, content in contents.items()}
        replace_file(self._pending, json.dumps([digests, message]).encode())

    def finish(self) -> None:
        """Commit the recorded write, even one from before a crash. A note that was edited since is left out."""
        if not self._pending.exists():
            return
        digests, message = json.loads(self._pending.read_text())
        files = {path: self._root / path for path in digests}
        current = {path: _digest(file.read_bytes() if file.exists() else None) for path, file in files.items()}
        if written := [path for path in digests if current[path] == digests[path]]:
            self.commit(written, message, LINE_IDENTITY)
        self._pending.unlink()

    def commit(self, paths: list[str], message: str, identity: Mapping[str, str] | None = None) -> None:
        """Commit only these paths, if they changed, whatever else is staged. The default identity is the operator's."""
        if len(paths) <= _FEW_PATHS:
            paths = [path for path in paths if not self._matches_head(path)]
        if not paths:
            return
        identity = self.git.operator_identity() if identity is None else identity
        commit = ("commit", "--quiet", "--only", "--message", message, *_PATHS_ON_INPUT)
        add = ("add", "--force", *_PATHS_ON_INPUT)
        # One or two processes are enough in the usual case. If either fails, the steps below find out why.
        if len(paths) <= _FEW_PATHS:
            new = "\0".join(path for path in paths if not self.git.entry("HEAD", path))
            added = not new or self.git.attempt(*add, stdin=new).code == 0
            if added and self.git.attempt(*commit, env=identity, stdin="\0".join(paths)).code == 0:
                return
        if changed := self._changed(paths):
            self._git_with_retries(*add, paths=changed)
            if changed := self._changed(changed):
                self._git_with_retries(*commit, paths=changed, env=identity)

    def _matches_head(self, path: str) -> bool:
        """A quick test that a plain file is as committed. False does not mean that git sees a change."""
        file = self._root / path
        entry = self.git.entry("HEAD", path)
        if entry is None or entry[0] != "100644" or file.is_symlink() or not file.is_file():
            return False
        return not file.stat().st_mode & stat.S_IXUSR and file.read_bytes() == self.git.read(entry[1])

    def _changed(self, paths: list[str]) -> list[str]:
        options = ("--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=all")
        pathspecs = paths if len(paths) < _MANY_PATHS else []
        return sorted({row[3:] for row in self.git.names("status", *options, "--", *pathspecs)} & set(paths))

    def recently_added(self, folder: str) -> list[str]:
        """The paths that the latest commits added to a folder, even if they have been deleted since."""
        log = self.git.attempt("log", "-50", "--format=", "--name-only", "--diff-filter=A", "--", folder)
        return log.out.splitlines()

    def highest_number(self) -> int:
        """The highest ticket number in any commit. Only the commits since the last call are read."""
        head = self.git.resolve("HEAD")
        last_read, highest = json.loads(self._highest.read_text()) if self._highest.exists() else (None, 0)
        if head and head != last_read:
            span = f"{last_read}..{head}" if last_read and self.git.resolve(last_read) else head
            patches = self.git(
                "log", "--format=", "--patch", "--unified=0", "--no-color", "--no-ext-diff", span, "--", "tickets"
            )
            for line in patches.splitlines():
                if line.startswith(("+++ ", "+id:")):
                    highest = max(highest, number_of(line[4:].rpartition("/")[2].strip(" \"'")))
            replace_file(self._highest, json.dumps([head, highest]).encode())
        return int(highest)

    def obstacle(self, lock_age: float = _LOCK_WAIT_SECONDS) -> str | None:
        """Why the vault cannot be committed to now, if it cannot. A lock younger than `lock_age` is ignored."""
        folder = self._git_folder
        if any((folder / name).exists() for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")):
            return "A merge or rebase is unfinished in the vault. Finish or abort it, then try again."
        lock = folder / "index.lock"
        try:
            locked_at = lock.stat().st_mtime
        except FileNotFoundError:
            return None  # Nothing holds the lock.
        if abs(time.time() - locked_at) >= lock_age:
            return f"Another git process holds {lock}. If none is running, remove it."
        return None

    def wait_until_free(self) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while reason := self.obstacle(lock_age=0):
            if time.monotonic() > deadline or self.obstacle(lock_age=math.inf):
                raise VaultBusy(reason)
            time.sleep(0.05)

    @cached_property
    def _git_folder(self) -> Path:
        return git_folder_of(self._root) or Path(self.git("rev-parse", "--absolute-git-dir"))

    def _git_with_retries(self, *args: str, paths: list[str], env: Mapping[str, str] | None = None) -> None:
        """Run git on these paths, and try again for a while if another process holds its lock."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            reply = self.git.attempt(*args, env=env, stdin="\0".join(paths))
            if reply.code == 0:
                return
            if "lock" not in reply.err or time.monotonic() > deadline:
                raise GitError(f"The vault's change is not committed yet: {reply.cause}")
            time.sleep(0.05)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
