"""What can be done with a journal's file without migrating it, whichever release wrote it."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from shiftline.log import ignoring


def has_id(path: Path, journal_id: str) -> bool:
    """Whether the journal has this id. An unreadable one is assumed to, so that two vaults never share their state."""
    with ignoring(OSError, sqlite3.DatabaseError, doing=f"read the journal {path}"):
        if not path.exists():
            return False
        with closing(sqlite3.connect(path, timeout=30)) as db:
            return bool(db.execute("SELECT 1 FROM meta WHERE key = 'id' AND value = ?", (journal_id,)).fetchone())
    return True


def ask_engine_to_stop(path: Path) -> None:
    """Append `EngineStopAsked` with plain SQL. The engine of every release watches for that event."""
    with closing(sqlite3.connect(path, timeout=30)) as db, db:
        db.execute("INSERT INTO events VALUES (NULL, ?, 'EngineStopAsked', NULL, ?)", (time.time(), '{"ticket": null}'))
