"""Files that are whole or absent after a crash, and where the line keeps its own."""

import errno
import os
import re
import shutil
import sqlite3
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

DISK_TROUBLE = (OSError, sqlite3.OperationalError)
# With less than this free, a failed check or git command says more about the disk than about the work.
LEAST_FREE_BYTES = 20_000_000
_PATIENCE_SECONDS = 600
_DRAFT_SECONDS = 10
_DRAFT = re.compile(r"\.shiftline-[0-9a-f]{32}\.tmp")


def state_home() -> Path:
    """The user's folder for mirrors, workspaces and snapshots."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "shiftline"


def replace_file(path: Path, content: bytes, unless: Callable[[], bool] = lambda: False) -> bool:
    """Write `path` atomically, keeping its mode. `unless` is asked at the last moment and can call the write off."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".shiftline-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if unless():
            return False
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete what `replace_file` left in a process that was killed. A new draft may still be in use."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for draft in (Path(parent, name) for name in names if _DRAFT.fullmatch(name)):
            with suppress(FileNotFoundError):  # Its writer has put it in place.
                if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                    draft.unlink()


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    """A value that changes when the file does, or None if it is missing."""
    try:
        info = path.stat()
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_ctime_ns


def remove_tree(folder: Path) -> None:
    """Delete a folder, read-only subfolders included (Go's module cache has them), following no link."""
    if not os.path.lexists(folder):
        return
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # These programs also cope with folders that are nested deeper than a path may be long.
        if not folder.is_symlink():
            subprocess.run(["chmod", "-R", "u+rwx", "--", folder], capture_output=True)
        done = subprocess.run(["rm", "-rf", "--", folder], capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise OSError(f"{folder} cannot be removed: {done.stderr[-200:].strip()}") from None


def ensure_room(*folders: Path) -> None:
    for folder in folders:
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, f"The disk of {folder} is full. Work goes on once there is room")


def raise_if_disk_full(failure: Exception, *folders: Path) -> None:
    """Raise `OSError` if a full disk may have caused `failure`, so that the ticket is not blamed."""
    ensure_room(*folders)
    if os.strerror(errno.ENOSPC) in f"{failure} {getattr(failure, 'detail', '')}":
        raise OSError(errno.ENOSPC, str(failure))


def retry_on_disk_error(write: Callable[[], object], give_up: Callable[[], bool]) -> None:
    """Retry a write until the disk takes it. This is for results that were paid for or cannot be made again."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            write()
            return
        except DISK_TROUBLE:
            if give_up() or time.monotonic() > deadline:
                raise
            time.sleep(0.5)
