"""The disposable index of tickets. A refresh reads only the files that changed."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Container, Iterator
from contextlib import closing, suppress
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

from shiftline.errors import ShiftlineError
from shiftline.vault.board import Board
from shiftline.vault.tickets import Card, read_card

MAX_TICKETS = 100_000
# Raise this whenever a card's fields or the way in which notes are read change.
_TABLE = "cards_4"
_LISTS = [position for position, field in enumerate(fields(Card)) if field.default == ()]
# A file this fresh could change again within one tick of a coarse file-system clock.
_RACY_SECONDS = 2


class TicketIndex:
    def __init__(self, vault: Path, file: Path) -> None:
        self._vault, self._file = vault, file
        self._lock = threading.Lock()
        self._stamps: dict[str, str] | None = None
        self._cards: dict[str, Card] = {}
        self._board: Board | None = None

    def board(self) -> Board:
        """Every ticket as it is now. While none changes, it is the same object."""
        with self._lock:
            known = self._load() if self._stamps is None else self._stamps
            stamps = dict(islice(stamps_under(self._vault, "tickets"), MAX_TICKETS + 1))
            if len(stamps) > MAX_TICKETS:
                advice = "Move finished ones out of the vault; their ids are not given again."
                raise ShiftlineError(f"tickets/ holds over {MAX_TICKETS:,} notes. {advice}")
            stale = [path for path, stamp in stamps.items() if not stamp or known.get(path) != stamp]
            fresh, gone = {path: read_card(self._vault, path) for path in stale}, known.keys() - stamps.keys()
            if self._board is None or gone or any(self._cards.get(path) != card for path, card in fresh.items()):
                self._cards = {path: fresh.get(path) or self._cards[path] for path in stamps}
                self._board = Board(self._cards.values())
            self._stamps = stamps
            self._save([path for path in stale if stamps[path]], gone, stamps)
            return self._board

    def _load(self) -> dict[str, str]:
        try:
            with closing(_connect(self._file)) as db:
                rows = db.execute(f"SELECT * FROM {_TABLE}").fetchall()
        except sqlite3.DatabaseError as error:
            if not isinstance(error, sqlite3.OperationalError):
                self._file.unlink(missing_ok=True)
            return {}
        self._cards = {row[0]: _card(*row[2:]) for row in rows}
        return {row[0]: row[1] for row in rows}

    def _save(self, changed: list[str], gone: set[str], stamps: dict[str, str]) -> None:
        if changed or gone:
            rows = [(path, stamps[path], *map(_column, vars(self._cards[path]).values())) for path in changed]
            # The notes are the truth, so an index that cannot be written costs only time.
            with suppress(sqlite3.Error, UnicodeError), closing(_connect(self._file)) as db, db:
                db.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?{', ?' * len(fields(Card))})", rows)
                db.executemany(f"DELETE FROM {_TABLE} WHERE file = ?", [(path,) for path in gone])


def is_note_name(name: str) -> bool:
    """False for editors' swap, lock and backup files."""
    return (name := name.lower()).endswith(".md") and name[0] not in ".#~" and name != "readme.md"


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
    columns = ", ".join(f'"{field.name}"' for field in fields(Card))
    db.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (file PRIMARY KEY, stamp, {columns})")
    return db


def _column(value: object) -> object:
    return json.dumps(value) * bool(value) if isinstance(value, tuple) else value


def _card(*columns: Any) -> Card:
    values = list(columns)
    for position in _LISTS:
        values[position] = tuple(json.loads(values[position])) if values[position] else ()
    return Card(*values)
