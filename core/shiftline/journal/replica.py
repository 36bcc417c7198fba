"""A copy of the journal's events outside the vault, from which a deleted or damaged journal is restored."""

import hashlib
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from shiftline.disk import state_home
from shiftline.journal import schema
from shiftline.journal.migrations import MIGRATIONS
from shiftline.journal.store import Journal
from shiftline.log import ignoring, log

_BATCH = 10_000


class Replica:
    """The journal's copy. Its name comes from the vault's path, so it is found even if `.shiftline` is deleted."""

    def __init__(self, vault: Path) -> None:
        self.path = state_home() / "journals" / f"{hashlib.sha256(os.fsencode(vault)).hexdigest()[:16]}.db"

    def exists(self) -> bool:
        return self.path.exists()

    def update(self, journal: Journal) -> None:
        """Append the events that the copy lacks. A copy of another history, or in older shapes, is set aside first."""
        try:
            if self.exists() and not self._is_start_of(journal):
                self.set_aside()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            log.warning("the journal's copy is damaged, and a new one is made: %s", error)
            self.set_aside()
        if not self.exists():
            self._create(journal.id)
        with closing(sqlite3.connect(self.path, timeout=30)) as copy:
            sql = "SELECT * FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
            while rows := journal.query(sql, _last_event(copy)[0], _BATCH):
                with copy:
                    copy.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", map(tuple, rows))

    def is_ahead_of(self, journal: Journal) -> bool:
        """Whether the journal has lost its newest events, as when its write-ahead log was deleted."""
        if not self.exists():
            return False
        with closing(sqlite3.connect(self.path, timeout=30)) as copy:
            if _identity(copy) != journal.id or _last_event(copy)[0] <= journal.head():
                return False
            newest = journal.query("SELECT seq, at FROM events ORDER BY seq DESC LIMIT 1")
            return all(
                copy.execute("SELECT 1 FROM events WHERE seq = ? AND at = ?", tuple(row)).fetchone() for row in newest
            )

    def write_to(self, path: Path) -> float:
        """Make a journal from the copy. Opening it rebuilds its views. Returns the time of its last event."""
        with closing(sqlite3.connect(self.path, timeout=30)) as copy, closing(sqlite3.connect(path)) as target:
            copy.backup(target)
            return _last_event(copy)[1]

    def take_from(self, other: "Replica", journal: Journal) -> None:
        """Take over the copy that `other` holds for the vault's old path, after the vault has moved."""
        with ignoring(OSError, sqlite3.DatabaseError, doing="move the journal's copy"):
            if other.exists():
                with closing(sqlite3.connect(other.path, timeout=30)) as copy:
                    is_its_own = _identity(copy) == journal.id
                if is_its_own:
                    self.set_aside()
                    other.path.replace(self.path)

    def set_aside(self) -> None:
        """Keep the copy under another name, for a vault at this path that has another history."""
        if self.exists():
            self.path.replace(self.path.with_suffix(f".{time.time_ns()}.old"))

    def _create(self, identity: str) -> None:
        """Create an empty copy, which is a journal without projections."""
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = self.path.with_suffix(f".{os.getpid()}.new")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as copy, copy:
            copy.execute("BEGIN")
            schema.create(copy, identity)
        draft.replace(self.path)

    def _is_start_of(self, journal: Journal) -> bool:
        with closing(sqlite3.connect(self.path, timeout=30)) as copy:
            seq, at = _last_event(copy)
            same_event = not seq or journal.query("SELECT 1 FROM events WHERE seq = ? AND at = ?", seq, at)
            same_shapes = schema.applied_migrations(copy) == set(MIGRATIONS)
            return _identity(copy) == journal.id and bool(same_event) and same_shapes


def _identity(copy: sqlite3.Connection) -> str:
    return str(copy.execute("SELECT value FROM meta WHERE key = 'id'").fetchone()[0])


def _last_event(copy: sqlite3.Connection) -> tuple[int, float]:
    seq, at = copy.execute("SELECT seq, at FROM events ORDER BY seq DESC LIMIT 1").fetchone() or (0, 0.0)
    return seq, at
