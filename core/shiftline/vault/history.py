"""The vault's git history: one commit a change, holding that change alone."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError
from shiftline.git import LINE_IDENTITY, Git, GitError
from shiftline.vault.tickets import number_of

_LOCK_WAIT_SECONDS = 5
_MANY_PATHS = 100
_PATHS_ON_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")


class VaultBusy(ShiftlineError):
    """The operator, or a program of theirs, is in the middle of something in the vault."""


class History:
    """Call every method with the vault's lock held."""

    def __init__(self, root: Path, private: Path) -> None:
        self.git = Git(root)
        self._root = root
        self._pending = private / "pending-commit.json"
        self._highest = private / "highest-id.json"

    def prepare(self, contents: Mapping[str, bytes | None], message: str) -> None:
        """Before a write: commit what the operator changed in those notes as theirs, and note what is to come."""
        self.wait_until_free()
        self.finish()
        if present := [path for path in contents if (self._root / path).exists()]:
            self.commit(present, f"Edit {', '.join(present)}"[:200], self.git.operator_identity())
        digests = {path: _digest(content) for path, content in contents.items()}
        replace_file(self._pending, json.dumps([digests, message]).encode())

    def finish(self) -> None:
        """Commit the last write, even one from before a crash, leaving out any note that has been edited since."""
        if not self._pending.exists():
            return
        digests, message = json.loads(self._pending.read_text())
        files = {path: self._root / path for path in digests}
        now = {path: _digest(file.read_bytes() if file.exists() else None) for path, file in files.items()}
        if written := [path for path in digests if now[path] == digests[path]]:
            self.commit(written, message, LINE_IDENTITY)
        self._pending.unlink()

    def commit(self, paths: list[str], message: str, identity: dict[str, str]) -> None:
        """Commit these paths alone, if they changed, whatever else is staged."""
        if changed := self._changed(paths):
            self._patiently("add", "--force", *_PATHS_ON_INPUT, paths=changed)
            if changed := self._changed(changed):
                options = ("--quiet", "--only", "--message", message, *_PATHS_ON_INPUT)
                self._patiently("commit", *options, paths=changed, env=identity)

    def _changed(self, paths: list[str]) -> list[str]:
        options = ("--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=all")
        asked = paths if len(paths) < _MANY_PATHS else []
        return sorted({row[3:] for row in self.git.names("status", *options, "--", *asked)} & set(paths))

    def highest_number(self) -> int:
        """The highest ticket number that any commit has held. Only new commits are read."""
        head = self.git.resolve("HEAD")
        seen, highest = json.loads(self._highest.read_text()) if self._highest.exists() else (None, 0)
        if head and head != seen:
            span = f"{seen}..{head}" if seen and self.git.resolve(seen) else head
            log = self.git(
                "log", "--format=", "--patch", "--unified=0", "--no-color", "--no-ext-diff", span, "--", "tickets"
            )
            for line in log.splitlines():
                if line.startswith(("+++ ", "+id:")):
                    highest = max(highest, number_of(line[4:].rpartition("/")[2].strip(" \"'")))
            replace_file(self._highest, json.dumps([head, highest]).encode())
        return int(highest)

    def obstacle(self, lock_age: float = _LOCK_WAIT_SECONDS) -> str | None:
        """What of the operator's stands in the way of a commit. A lock that is younger than `lock_age` will pass."""
        folder = self._git_folder
        if any((folder / name).exists() for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")):
            return "A merge or rebase is unfinished in the vault. Finish or abort it, then try again."
        with suppress(FileNotFoundError):
            if abs(time.time() - (folder / "index.lock").stat().st_mtime) >= lock_age:
                return f"Another git process holds {folder / 'index.lock'}. If none is running, remove it."
        return None

    def wait_until_free(self) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while reason := self.obstacle(lock_age=0):
            if time.monotonic() > deadline or self.obstacle(lock_age=math.inf):
                raise VaultBusy(reason)
            time.sleep(0.05)

    @cached_property
    def _git_folder(self) -> Path:
        return Path(self.git("rev-parse", "--absolute-git-dir"))

    def _patiently(self, *args: str, paths: list[str], env: dict[str, str] | None = None) -> None:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while reply := self.git.attempt(*args, env=env, stdin="\0".join(paths)):
            if reply.code == 0:
                return
            if "lock" not in reply.err or time.monotonic() > deadline:
                raise GitError(f"The vault's change is not committed yet: {reply.cause}")
            time.sleep(0.05)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
