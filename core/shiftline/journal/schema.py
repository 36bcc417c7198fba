"""The tables of a journal's file, and bringing an older file up to date."""

import sqlite3
import uuid
from importlib import import_module
from pathlib import Path

from shiftline.errors import ShiftlineError
from shiftline.journal.migrations import MIGRATIONS
from shiftline.journal.migrations.stored import StoredEvents

# Releases that know no named migrations refuse a file of this version.
VERSION = 3
_NO_UPDATE = "CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append-only'); END"
_TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE events (seq INTEGER PRIMARY KEY, at REAL NOT NULL, type TEXT NOT NULL, ticket TEXT, data TEXT)",
    "CREATE INDEX events_by_type ON events (type)",
    "CREATE INDEX events_by_ticket ON events (ticket, type) WHERE ticket IS NOT NULL",
    _NO_UPDATE,
    "CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append-only'); END",
)


def create(db: sqlite3.Connection, identity: str) -> None:
    """Make the tables for events, without the projections. Call inside a transaction."""
    for statement in _TABLES:
        db.execute(statement)
    db.execute("INSERT INTO meta VALUES ('id', ?)", (identity,))
    _record_migrations(db)


def applied_migrations(db: sqlite3.Connection) -> set[str]:
    rows = db.execute("SELECT value FROM meta WHERE key = 'migrations'").fetchall() if _version(db) else []
    return {name for (names,) in rows for name in names.split()}


def is_current(db: sqlite3.Connection, path: Path) -> bool:
    """Whether the file has had every migration and has its projections. It raises if a later release wrote it."""
    if _version(db) > VERSION or (applied := applied_migrations(db)) - set(MIGRATIONS):
        raise ShiftlineError(f"{path} was written by a later release. Upgrade Shiftline.")
    return applied == set(MIGRATIONS) and bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'bus'").fetchall())


def migrate(db: sqlite3.Connection, path: Path) -> None:
    """Create the tables or run the missing migrations. Call in a transaction, and rebuild the projections in it too."""
    if not _version(db):
        return create(db, uuid.uuid4().hex[:12])
    applied = applied_migrations(db)
    db.execute("DROP TRIGGER no_update")
    for name in MIGRATIONS:
        if name not in applied:
            import_module(f"shiftline.journal.migrations.{name}").migrate(StoredEvents(db, path.parent))
    db.execute(_NO_UPDATE)
    return _record_migrations(db)


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchall()[0][0])


def _record_migrations(db: sqlite3.Connection) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES ('migrations', ?)", (" ".join(MIGRATIONS),))
    db.execute(f"PRAGMA user_version = {VERSION}")
