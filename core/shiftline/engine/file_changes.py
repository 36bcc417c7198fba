"""Tells a process when the vault or the journal may have changed."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path

from shiftline.config import CONFIG_NAME
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.vault.index import is_note_name
from shiftline.vault.store import Vault

# On WSL and network disks the watcher can deliver nothing at all.
RESCAN_SECONDS = 5
# In a large vault, rescans are spaced so that they take at most this share of the time.
_RESCAN_SHARE = 0.003


def changes(vault: Vault, journal: Journal, stop: threading.Event) -> Iterator[None]:
    """Yields when a note or the config is saved, when an event is recorded, and every few seconds regardless."""
    head, rescan = journal.head(), time.monotonic() + RESCAN_SECONDS
    for paths in _touched(vault.root, stop):
        seen, head = head, journal.head()
        saved = any(not path.endswith("-wal") for path in paths)
        if saved or head != seen or time.monotonic() > rescan:
            started = time.thread_time()
            yield
            rescan = time.monotonic() + min(max(RESCAN_SECONDS, (time.thread_time() - started) / _RESCAN_SHARE), 60)


def _touched(root: Path, stop: threading.Event) -> Iterator[set[str]]:
    from watchfiles import watch

    def matters(_: object, path: str) -> bool:
        name = Path(path).name
        return is_note_name(name) or name in (CONFIG_NAME, "journal.db-wal")

    try:
        for batch in watch(
            root, watch_filter=matters, debounce=200, step=30, stop_event=stop, rust_timeout=500, yield_on_timeout=True
        ):
            yield {path for _, path in batch}
    except (OSError, RuntimeError) as error:
        log.info("could not watch the vault, so it is polled: %s", error)
        # The system has no watches left, or a folder vanished under the watcher.
        while not stop.wait(0.5):
            yield set()
