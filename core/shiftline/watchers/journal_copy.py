"""Keeps the journal's copy up to date, and notices when the journal itself is gone or damaged."""

import sqlite3
import time

from shiftline.config import Config
from shiftline.engine.watcher import Round, Watcher
from shiftline.journal.replica import Replica
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.vault.store import Vault

_FULL_CHECK_SECONDS = 86400


class JournalCopyWatcher(Watcher):
    def __init__(self, vault: Vault, journal: Journal) -> None:
        super().__init__(vault, journal)
        self._replica = Replica(vault.root)
        self._stamp = vault.private / "journal-checked"
        self._copied = -1

    def wake(self, config: Config) -> None:
        """Once a day, the whole database is checked for corruption."""
        due = not self._stamp.exists() or abs(time.time() - self._stamp.stat().st_mtime) > _FULL_CHECK_SECONDS
        self.journal.verify(every_page=due)
        if due:
            self._stamp.touch()

    def after_round(self, round_: Round) -> None:
        self.journal.verify()
        self._copy()

    def before_approval(self, config: Config) -> None:
        self.journal.verify()

    def finish(self) -> None:
        self._copy()

    def _copy(self) -> None:
        head = self.journal.head()
        if head != self._copied:
            with ignoring(OSError, sqlite3.DatabaseError, doing="update the journal's copy"):
                self._replica.update(self.journal)
                self._copied = head
