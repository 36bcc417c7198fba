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


def keep_as(folder: Path, target: Path) -> None:
    """Move a finished folder to `target`, unless another process has stored the same one there meanwhile."""
    target.parent.mkdir(exist_ok=True)
    try:
        folder.rename(target)
    except OSError:
        if not target.exists():
            raise


def clear_abandoned(state: Path) -> None:
    """Remove what processes that are no longer alive left behind."""
    for folder in (state / "scratch").glob("*"):
        try:
            # A scratch folder's name begins with the id of the process that made it.
            os.kill(int(folder.name.partition("-")[0]), 0)
        except (ValueError, OverflowError, ProcessLookupError, PermissionError):
            _discard(folder)


def _discard(folder: Path) -> None:
    with ignoring(OSError, doing="remove a scratch folder"):
        remove_tree(folder)
