"""One engine per vault, through kernel locks that end with their process. No process id is trusted or signalled."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Held by `tick` and `run` throughout.
DUTY = "duty.lock"
# Held by whichever process may act: one that is on duty, or one that only carries out decisions.
ENGINE = "engine.lock"


@contextmanager
def held(path: Path, seconds: float, mode: int = fcntl.LOCK_EX) -> Iterator[bool]:
    """Try for `seconds` to lock `path`. Yields whether the lock was taken."""
    deadline = time.monotonic() + seconds
    with path.open("a") as file:
        while not (taken := _take(file.fileno(), mode)) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield taken


def is_held(path: Path) -> bool:
    """Whether a process holds the lock. The test takes a shared lock, so two tests at once do not block each other."""
    with held(path, 0, fcntl.LOCK_SH) as free:
        return not free


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
