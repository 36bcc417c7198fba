"""Removing the old entries of a store, such as snapshots or builds. Whoever uses an entry touches it."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from filelock import Timeout

from shiftline.log import ignoring
from shiftline.sandbox.locks import named_lock
from shiftline.sandbox.scratch import scratch_folder

HOUR, DAY = 3600, 24 * 3600


def remove_old(
    store: Path,
    *,
    state: Path | None = None,
    keep: int = 0,
    idle_seconds: float = 0,
    is_needed: Callable[[Path], bool] = lambda entry: False,
    lock: Callable[[Path], str] | None = None,
) -> list[Path]:
    """Remove the entries that are not needed or among the `keep` latest, and are idle. Returns those removed.

    `lock` names the lock that an entry's users hold while they take it. An entry whose lock is held stays. Locks and
    scratch folders are in `state`, or else beside the store. An entry is moved away first, so none is seen half gone.
    """
    state, removed = state or store.parent, []
    for entry in sorted(store.glob("*"), key=_last_used, reverse=True)[keep:]:
        if is_needed(entry):
            continue
        with (
            ignoring(FileNotFoundError, Timeout, doing=f"remove {entry}, which another process had reached first"),
            scratch_folder(state) as trash,
            named_lock(state, lock(entry)).acquire(blocking=False) if lock else nullcontext(),
        ):
            # It may have been taken since the first look.
            if not is_needed(entry) and (not idle_seconds or _last_used(entry) < time.time() - idle_seconds):
                entry.rename(trash / "old")
                removed.append(entry)
    return removed


def _last_used(entry: Path) -> float:
    try:
        return entry.stat().st_mtime
    except FileNotFoundError:
        return 0
