"""Schedules the upkeep of memory, its probes and the librarian."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from shiftline.config import Config
from shiftline.disk import raise_if_disk_full
from shiftline.engine.engine import PROBES
from shiftline.engine.queue import Situation
from shiftline.engine.threads import Task, reporting_bugs
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import Interrupted, Later, ShiftlineError
from shiftline.journal import views
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.vault.history import VaultBusy
from shiftline.vault.store import Vault
from shiftline.watchers.memory_upkeep import Upkeep

if TYPE_CHECKING:
    from shiftline.models.caller import Caller

_TEND_SECONDS = 2
# The name of the librarian's thread.
LIBRARIAN = "librarian"


class MemoryWatcher(Watcher):
    def __init__(self, vault: Vault, journal: Journal, caller: Callable[[], Caller]) -> None:
        super().__init__(vault, journal)
        self._caller = caller
        self._upkeep = Upkeep(vault, journal)
        self._tended = 0.0
        self._librarian_may_run = False

    def wake(self, config: Config) -> None:
        self._upkeep.wake()
        self._librarian_may_run = True

    def before_tickets(self, round_: Round, now: Situation) -> None:
        due = not round_.threads.working or time.monotonic() - self._tended > _TEND_SECONDS
        if due and not now.vault_busy:
            self._reporting(partial(self._tend, round_, now))

    def _tend(self, round_: Round, now: Situation) -> None:
        config = round_.config
        threads = round_.threads
        self._tended = time.monotonic()
        subjects = self._upkeep.tend(config, now.board)
        if subjects and PROBES not in threads and not views.pause(self.journal):
            self._in_background(round_, PROBES, partial(self._upkeep.probe, config, subjects, threads.stopping.is_set))
        may_call_a_model = now.in_hours and not now.halt
        if self._librarian_may_run and config.memory.librarian and may_call_a_model and LIBRARIAN not in threads:
            self._librarian_may_run = False
            self._start_librarian(round_)

    def _start_librarian(self, round_: Round) -> None:
        from shiftline.watchers.librarian import scan_note, unread

        def raise_if_stopped() -> None:
            if round_.threads.stopping.is_set() or views.pause(self.journal):
                raise Interrupted("the next wake-up reads on")

        def read(caller: Caller) -> None:
            for path in paths:
                scan_note(self.vault, self.journal, round_.config, caller, path, raise_if_stopped)

        if paths := unread(self.vault, self.journal):
            self._in_background(round_, LIBRARIAN, partial(read, self._caller()))

    def _in_background(self, round_: Round, name: str, run: Callable[[], None]) -> None:
        round_.threads.start(Task(name, partial(self._reporting, run), background=True))

    def _reporting(self, run: Callable[[], None]) -> None:
        """Call `run`, and put any error on the bus once a day, so that it stops no ticket."""

        def say(reason: str) -> None:
            announce(self.journal, f"memory:{date.today()}:{reason[:40]}", f"memory was not kept up: {reason}")

        try:
            with ignoring(VaultBusy, Later, doing="keep memory up to date"):
                reporting_bugs(run, say)
        except (ShiftlineError, OSError) as error:
            raise_if_disk_full(error, self.vault.root)
            say(str(error))
