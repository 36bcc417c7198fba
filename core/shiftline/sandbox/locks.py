"""Locks that are held for as long as commands run, so that waiting for one can be cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from shiftline.errors import Interrupted


def named_lock(state: Path, name: str) -> FileLock:
    (state / "locks").mkdir(exist_ok=True)
    return FileLock(state / "locks" / f"{name}.lock")


@contextmanager
def holding(lock: FileLock, cancelled: Callable[[], object]) -> Iterator[None]:
    """Hold `lock`, waiting for it if need be. `cancelled` ends the wait by returning true, or by raising."""
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            if cancelled():
                raise Interrupted("stopped") from None
    try:
        yield
    finally:
        lock.release()
