"""The engine: it carries out decisions and keeps `parallel` tickets moving until none can."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from shiftline.boundary.trees import Trees
from shiftline.config import ConfigError
from shiftline.engine.job import Job
from shiftline.engine.reconcile import reconcile, suspend_orphaned_runs
from shiftline.engine.schedule import hold, queue, situation
from shiftline.engine.work import fail, work
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.gate.decisions import carry_out, reopen
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.events import LINE, EngineStopAsked
from shiftline.models.caller import Caller
from shiftline.vault.tickets import Card

log = logging.getLogger("shiftline")

DISK_TROUBLE = (OSError, sqlite3.OperationalError)
_GATE = "the gate"
_LOOK_SECONDS = 1
_REST_SECONDS = 5


class Engine:
    """Make one only while holding the engine's lock. `equip` reads the config and gives the boundary for it."""

    def __init__(
        self, lanes: Lanes, equip: Callable[[], Trees], report: Callable[[views.BusLine], None] = lambda line: None
    ) -> None:
        self.lanes = lanes
        self.trees = equip()
        self.stopping = threading.Event()
        self.stirred = threading.Event()
        self.started = 0
        self.trouble: Exception | None = None
        self._equip = equip
        self._report = report
        self._born = self._reported = lanes.journal.head()
        self._caller = Caller(lanes.journal)
        self._busy: dict[str, Card | None] = {}
        self._resting_until = 0.0
        self._looking = threading.Lock()
        suspend_orphaned_runs(lanes.journal)
        self.trees.clear_scratch()

    @property
    def stop_asked(self) -> bool:
        return bool(self.lanes.journal.entries([EngineStopAsked], after=self._born, last=1))

    def drain(self, *, decisions_only: bool = False) -> None:
        """One wake-up: returns when nothing is being done and nothing more can be begun."""
        try:
            while self.look(start_work=not decisions_only):
                self.stirred.wait(_LOOK_SECONDS)
        finally:
            self.wind_down()

    def look(self, *, start_work: bool = True) -> bool:
        """Begin whatever can be begun. Returns whether anything is being done."""
        self.stirred.clear()
        if self.stop_asked:
            self.stopping.set()
        with self._looking:
            if not self.stopping.is_set() and time.monotonic() >= self._resting_until:
                self._reload()
                self._start_gate()
                if start_work:
                    self._start_jobs()
            busy = bool(self._busy)
        for line in views.bus(self.lanes.journal, after=self._reported):
            self._reported = line.seq
            self._report(line)
        return busy

    def wind_down(self) -> None:
        """Kill running commands, let model calls in flight end, and leave every run ready to be resumed."""
        self.stopping.set()
        while self._busy:
            time.sleep(0.05)

    def _reload(self) -> None:
        """A bad edit leaves the last good config in force."""
        with suppress(ConfigError):
            fresh = self._equip()
            if fresh.config != self.trees.config:
                self.trees = fresh

    def _start_gate(self) -> None:
        decided, trees = views.decided(self.lanes.journal), self.trees
        if decided and _GATE not in self._busy:
            self._spawn(
                _GATE,
                None,
                lambda: carry_out(self.lanes, trees, decided[0], self.stopping.is_set),
                lambda reason: reopen(self.lanes, decided[0], reason),
            )

    def _start_jobs(self) -> None:
        config = self.trees.config
        now = situation(self.lanes.journal, config, reconcile(self.lanes, config))
        at_the_gate = {request.ticket for request in views.decided(self.lanes.journal)}
        for card in queue(now):
            running = list(filter(None, self._busy.values()))
            if len(running) >= config.clock.parallel:
                break
            if card.id and card.id not in {*self._busy, *at_the_gate} and hold(card, now, running) is None:
                with suppress(Interrupted):
                    self._start_job(card.id, card)

    def _start_job(self, ticket: str, card: Card) -> None:
        log.info("starting %s in the sandbox `%s`", ticket, self.trees.sandbox.name)
        with self.lanes.vault.locked():
            if self.lanes.vault.ticket(card).card.lane != card.lane:
                self.stirred.set()
                return
            self.lanes.notice(card)
            if card.lane == "ready":
                self.lanes.move(card, "building", LINE)
                card = replace(card, lane="building")
            epoch = views.place(self.lanes.journal, ticket).seq
        job = Job(self.lanes, self.trees, self._caller, ticket, card, epoch, self.stopping)
        self._spawn(ticket, card, lambda: work(job), lambda reason: fail(job, reason))

    def _spawn(self, name: str, card: Card | None, task: Callable[[], None], failed: Callable[[str], None]) -> None:
        def guarded() -> None:
            try:
                _reporting_bugs(task, failed)
            except (*DISK_TROUBLE, ShiftlineError, Interrupted) as error:
                self.trouble, self._resting_until = error, time.monotonic() + _REST_SECONDS
            finally:
                with self._looking:
                    del self._busy[name]
                self.stirred.set()

        self._busy[name] = card
        self.started += 1
        threading.Thread(target=guarded, name=name, daemon=True).start()


def _reporting_bugs(task: Callable[[], None], failed: Callable[[str], None]) -> None:
    """A bug of the line's own costs one request, not the night."""
    try:
        task()
    except (*DISK_TROUBLE, ShiftlineError):
        raise
    except Exception as error:
        log.exception("unexpected error")
        failed(f"Shiftline hit an error of its own ({type(error).__name__}: {error}). See .shiftline/engine.log.")
