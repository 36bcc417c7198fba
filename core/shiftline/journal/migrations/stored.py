"""The journal's events as plain JSON data, for a migration to read and change."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Data = dict[str, Any]

# The field in which a `TicketMoving` holds an event of each of these types.
_NESTED = {
    "TicketMoved": "move",
    "RequestOpened": "opens",
    "RequestClosed": "closes",
    "SentBack": "sent_back",
    "RunEnded": "ended",
}


@dataclass(frozen=True)
class StoredEvent:
    seq: int
    ticket: str | None
    data: Data


class StoredEvents:
    """An event keeps its number, time, type and ticket. Only its data can be changed.

    `folder` holds the journal's file, and the vault's other private files.
    """

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db = db
        self.folder = folder
        self.journal_id: str = db.execute("SELECT value FROM meta WHERE key = 'id'").fetchall()[0][0]

    def each(self, type_name: str, *, nested: bool = True) -> Iterator[StoredEvent]:
        """The events of a type, oldest first. Change an event's `data` in place, and it is saved as the loop goes on.

        With `nested`, the copies that a `TicketMoving` holds are included. A request in there has no id yet.
        """
        field = _NESTED.get(type_name) if nested else None
        sql = "SELECT seq FROM events WHERE type IN (?, ?) ORDER BY seq"
        for (seq,) in self._db.execute(sql, (type_name, field and "TicketMoving")).fetchall():
            stored_as, ticket, text = self._db.execute(
                "SELECT type, ticket, data FROM events WHERE seq = ?", (seq,)
            ).fetchone()
            whole = json.loads(text)
            if (data := whole if stored_as == type_name else whole.get(field)) is not None:
                yield StoredEvent(seq, ticket, data)
                if (changed := json.dumps(whole, ensure_ascii=False)) != text:
                    self._db.execute("UPDATE events SET data = ? WHERE seq = ?", (changed, seq))

    def before(self, event: StoredEvent, type_name: str, **equal: object) -> Data | None:
        """The data of the latest earlier event of a type that has the same ticket, and these values in its fields."""
        # SQLite uses the index of tickets only with `=`.
        same_ticket = "ticket = ?" if event.ticket else "ticket IS ?"
        sql = f"SELECT data FROM events WHERE type = ? AND {same_ticket} AND seq < ? ORDER BY seq DESC"
        rows = self._db.execute(sql, (type_name, event.ticket, event.seq)).fetchall()
        earlier = (json.loads(text) for (text,) in rows)
        return next((data for data in earlier if all(data.get(key) == value for key, value in equal.items())), None)
