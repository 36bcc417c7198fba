"""The journal's SQLite file: opening it, and appending and reading events."""

import fcntl
import json
import sqlite3
import threading
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from shiftline.disk import stamp_of
from shiftline.errors import Fatal, ShiftlineError
from shiftline.journal import projections, schema
from shiftline.journal.events import Event, UnknownEvent
from shiftline.log import ignoring
from shiftline.secrets import Secrets

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Entry:
    seq: int
    at: float
    event: Event


class Damaged(Fatal):
    """The journal's file is not what was written, or is no longer in its place."""


class JournalInUse(ShiftlineError):
    """The journal needs a migration, and a process of an earlier release has it open."""


def damage_marker(path: Path) -> Path:
    """A file whose presence tells the next process to restore the journal."""
    return path.with_suffix(".damaged")


class Journal:
    """The journal. It holds one connection, which a process's threads share."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.secrets = secrets
        self._lock = threading.RLock()
        try:
            # One process opens the file at a time, so a second one waits for a migration however long it takes.
            with ExitStack() as turn:
                with ignoring(OSError, doing="lock the journal, which may be on a read-only disk"):
                    fcntl.flock(turn.enter_context(path.with_suffix(".lock").open("a")), fcntl.LOCK_EX)
                self._connect()
                with self._noticing_damage():
                    if not schema.is_current(self._db, path):
                        with closing(self._db):
                            self._migrate()
                        self._connect()
            self.id = self.meta("id")
        except sqlite3.DatabaseError as error:
            raise ShiftlineError(f"The journal {path} cannot be opened: {error}. It was left as it is.") from None
        self._inode = path.stat().st_ino

    def verify(self, *, every_page: bool = False) -> None:
        """Raises `Damaged` if the file was deleted or replaced, or with `every_page` if any of it is corrupt."""
        stamp = stamp_of(self.path)
        if stamp is None or stamp[0] != self._inode:
            raise Damaged(f"The journal {self.path} was deleted or replaced while it was open.")
        if every_page and (fault := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(" ".join(fault.split()))

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the block's reads and appends atomic, across processes. Transactions may be nested."""
        with self._lock, self._noticing_damage():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.commit()
            finally:
                self._db.rollback()

    def append(self, *events: Event) -> None:
        with self.transaction():
            for event in events:
                at = time.time()
                data = json.dumps(self.secrets.redacted(json.loads(event.model_dump_json())), ensure_ascii=False)
                row = (at, event.stored_name, event.ticket, data)
                seq = self._db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
                projections.apply(self._db, seq or 0, at, type(event).model_validate_json(data))

    def jot(self, event: Event) -> None:
        """Append without waiting for the disk. A power cut may lose the event, until the next `append`."""
        with self._lock:
            self._db.execute("PRAGMA synchronous = NORMAL")
            try:
                self.append(event)
            finally:
                self._db.execute("PRAGMA synchronous = FULL")

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock, self._noticing_damage():
            return self._db.execute(sql, values).fetchall()

    def entries(
        self, types: Iterable[type[Event]] = (), *, ticket: str | None = None, after: int = 0, last: int = -1
    ) -> list[Entry]:
        """Events oldest first; with `last`, only that many of the newest."""
        names = [kind.stored_name for kind in types]
        where = ["seq > ?"]
        if names:
            where.append(f"type IN ({', '.join('?' * len(names))})")
        if ticket:
            where.append("ticket = ?")
        sql = f"SELECT * FROM events WHERE {' AND '.join(where)} ORDER BY seq DESC LIMIT ?"
        return [_entry(row) for row in reversed(self.query(sql, after, *names, *filter(None, [ticket]), last))]

    def latest(self, kind: type[E], ticket: str | None = None) -> E | None:
        return next(iter(self.events(kind, ticket=ticket, last=1)), None)

    def events(self, kind: type[E], *, ticket: str | None = None, after: int = 0, last: int = -1) -> list[E]:
        entries = self.entries([kind], ticket=ticket, after=after, last=last)
        return [entry.event for entry in entries if isinstance(entry.event, kind)]

    def head(self) -> int:
        """The number of the newest event."""
        return int(self.query("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def first_moment(self) -> float | None:
        """The time of the oldest event."""
        return next((float(row[0]) for row in self.query("SELECT at FROM events ORDER BY seq LIMIT 1")), None)

    def last_before(self, moment: float) -> int:
        """The number of the last event before `moment`. It uses a binary search, since times have no index."""
        sql = "SELECT at FROM events WHERE seq = ?"
        return bisect_left(range(1, self.head() + 1), moment, key=lambda seq: self.query(sql, seq)[0][0])

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of the journal, even while other processes are writing."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def meta(self, key: str) -> str:
        """A value from the file's metadata, or an empty string."""
        return next((str(row[0]) for row in self.query("SELECT value FROM meta WHERE key = ?", key)), "")

    def set_meta(self, key: str, value: str) -> None:
        self.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def clear(self) -> None:
        """Remove every event. This is only for a copy, whose original still has them."""
        with self.transaction():
            statements = self.query("SELECT sql FROM sqlite_master WHERE tbl_name = 'events' ORDER BY rowid")
            self._db.execute("PRAGMA secure_delete = ON")
            self._db.execute("DROP TABLE events")
            for (statement,) in statements:
                self._db.execute(statement)
            self.rebuild_views()

    def rebuild_views(self) -> None:
        with self.transaction():
            projections.reset(self._db)
            for row in self._db.execute("SELECT * FROM events ORDER BY seq"):
                entry = _entry(row)
                projections.apply(self._db, entry.seq, entry.at, entry.event)

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(str(error)) from None
            raise

    def _damaged(self, fault: str) -> Damaged:
        damage_marker(self.path).touch()
        return Damaged(f"The journal {self.path} is damaged ({fault}). The next command restores it, if it has a copy.")

    def _connect(self) -> None:
        self._db = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row

    def _migrate(self) -> None:
        """Migrate under an exclusive lock, since an older release's process would misread and append old shapes."""
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 2000; PRAGMA locking_mode = EXCLUSIVE")
        try:
            with self.transaction():
                schema.migrate(self._db, self.path)
                self.rebuild_views()
        except (ValueError, LookupError) as error:
            raise ShiftlineError(
                f"The journal {self.path} cannot be converted for this release: {error!r}. It was left as it is."
            ) from error
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            raise JournalInUse(
                f"The journal {self.path} must be converted for this release, but an earlier release has it open. "
                "Run `shiftline stop`, and close any control room or assistant that uses this vault."
            ) from None


def _entry(row: sqlite3.Row) -> Entry:
    if known := Event.types.get(row["type"]):
        return Entry(row["seq"], row["at"], known.model_validate_json(row["data"]))
    unknown = UnknownEvent(ticket=row["ticket"], stored_as=row["type"], data=json.loads(row["data"]))
    return Entry(row["seq"], row["at"], unknown)
