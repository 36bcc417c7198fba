"""Folders that last for one step, in the line's state folder."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftline.disk import remove_tree
from shiftline.log import ignoring


@contextmanager
def scratch_folder(state: Path) -> Iterator[Path]:
    folder = state / "scratch" / f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        _discard(folder)


def clear_abandoned(state: Path) -> None:
    """Remove what processes that are no longer alive left behind."""
    for folder in (state / "scratch").glob("*"):
        if not _has_a_live_owner(folder):
            _discard(folder)


def _has_a_live_owner(folder: Path) -> bool:
    """A scratch folder's name begins with the id of the process that made it."""
    try:
        os.kill(int(folder.name.partition("-")[0]), 0)
    except (ValueError, OverflowError, ProcessLookupError, PermissionError):
        return False
    return True


def _discard(folder: Path) -> None:
    with ignoring(OSError, doing="remove a scratch folder"):
        remove_tree(folder)
