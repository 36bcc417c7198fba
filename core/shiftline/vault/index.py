"""The disposable index of tickets. A refresh reads only the files that changed."""

import json
import os
import sqlite3
import time
from collections.abc import Container, Iterator
from contextlib import closing, suppress
from dataclasses import astuple
from pathlib import Path

from shiftline.vault.tickets import Card, read_card

# Raise this whenever a card's fields or the way in which notes are read change.
_TABLE = "cards_3"
# A file this fresh could change again within one tick of a coarse file-system clock.
_RACY_SECONDS = 2


def refresh(vault: Path, index: Path) -> list[Card]:
    """Every ticket in the vault as it is now."""
    stamps = dict(stamps_under(vault, "tickets"))
    known = _load(index)
    stale = {path: stamp for path, stamp in stamps.items() if not stamp or known.get(path, ("", ""))[0] != stamp}
    fresh = {path: read_card(vault, path) for path in stale}
    rows = [(path, stamp, json.dumps(astuple(fresh[path]))) for path, stamp in stale.items() if stamp]
    gone = [(path,) for path in known.keys() - stamps.keys()]
    if rows or gone:
        # The notes are the truth, so an index that cannot be written costs only time.
        with suppress(sqlite3.Error, UnicodeError), closing(_connect(index)) as db, db:
            db.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", rows)
            db.executemany(f"DELETE FROM {_TABLE} WHERE path = ?", gone)
    return [fresh.get(path) or _card(known[path][1]) for path in stamps]


def is_note_name(name: str) -> bool:
    """False for editors' swap, lock and backup files."""
    return name.lower().endswith(".md") and not name.startswith((".", "#", "~")) and name.lower() != "readme.md"


def stamps_under(vault: Path, folder: str, skip: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each note's path, and a stamp that changes with its content; the stamp is empty while it cannot be trusted."""
    settled, prefix = time.time() - _RACY_SECONDS, f"{folder}/" if folder else ""
    with suppress(FileNotFoundError, PermissionError), os.scandir(vault / folder) as entries:
        for entry in entries:
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                if not entry.name.startswith(".") and path not in skip:
                    yield from stamps_under(vault, path, skip)
            elif is_note_name(entry.name) and entry.is_file():
                try:
                    info = entry.stat()
                except FileNotFoundError:
                    continue
                yield path, f"{info.st_ino} {info.st_size} {info.st_ctime_ns}" if info.st_ctime < settled else ""


def _connect(index: Path) -> sqlite3.Connection:
    db = sqlite3.connect(index, timeout=2)
    db.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (path PRIMARY KEY, stamp, card)")
    return db


def _load(index: Path) -> dict[str, tuple[str, str]]:
    try:
        with closing(_connect(index)) as db:
            return {path: (stamp, card) for path, stamp, card in db.execute(f"SELECT * FROM {_TABLE}")}
    except sqlite3.OperationalError:
        return {}
    except sqlite3.DatabaseError:
        index.unlink(missing_ok=True)
        return {}


def _card(stored: str) -> Card:
    path, name, title, lane, priority, after, files, continues, decision, problem, old_id, labels = json.loads(stored)
    return Card(
        path,
        name,
        title,
        lane,
        priority,
        tuple(after),
        tuple(files),
        continues,
        decision,
        problem,
        old_id,
        tuple(labels),
    )
