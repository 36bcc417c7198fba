"""The engine: it carries out decisions and keeps `parallel` tickets moving until none can."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial

from shiftline.boundary.settings import announce_changes, settings_of
from shiftline.boundary.trees import Trees
from shiftline.config import CONFIG_NAME, Config, ConfigError
from shiftline.disk import DISK_TROUBLE, blame_disk, ensure_room, stamp_of
from shiftline.engine.job import Job
from shiftline.engine.liaison import Liaison
from shiftline.engine.lookout import Lookout
from shiftline.engine.notify import Notifier
from shiftline.engine.reconcile import reconcile, suspend_orphaned_runs
from shiftline.engine.retention import tidy
from shiftline.engine.schedule import Situation, hold, queue, situation
from shiftline.engine.stalls import notice_stalls
from shiftline.engine.sync import Sync
from shiftline.engine.upkeep import Upkeep
from shiftline.environment import env_path
from shiftline.errors import Interrupted, Later, ShiftlineError
from shiftline.gate.actions import report_cut_off
from shiftline.gate.decisions import carry_out, reopen
from shiftline.gate.lanes import Lanes
from shiftline.gate.production import doubts, look_again, unwatched, watch_production
from shiftline.gate.rules import apply_rules
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.journal.events import LINE, EngineStopAsked
from shiftline.models.caller import Caller
from shiftline.vault.agents import LIBRARIAN
from shiftline.vault.history import VaultBusy
from shiftline.vault.tickets import Card

log = logging.getLogger("shiftline")

_LOOK_SECONDS = 1
_REST_SECONDS = 3
_TEND_SECONDS = 2
_PROBES = "probes"
_LOOKOUT, _FORGE = "lookout", "forge"
# How old a pull may be when work begins, and how far the remote may fall behind while it goes on.
_FRESH_SECONDS = 2
_PUSH_SECONDS = 30


class Engine:
    """Make one only while holding the engine's lock. `equip` reads the config and gives the boundary for it."""

    def __init__(
        self,
        lanes: Lanes,
        equip: Callable[[], Trees],
        report: Callable[[views.BusLine], None] = lambda line: None,
        *,
        take_over: bool = False,
    ) -> None:
        self.lanes = lanes
        self.trees = equip()
        self.stopping = threading.Event()
        self.stirred = threading.Event()
        self.started = 0
        self.trouble: Exception | None = None
        self.sync = Sync(lanes)
        self._equip = equip
        self._report = report
        self._born = self._reported = lanes.journal.head()
        self._caller = Caller(lanes.journal)
        self._notifier = Notifier(lanes.journal)
        self._upkeep = Upkeep(lanes)
        self._lookout, self._liaison = Lookout(lanes), Liaison(lanes)
        self._tended, self._config_stamps = 0.0, object()
        self._busy: dict[str, Card | None] = {}
        self._was_busy = self._woken = self._may_peruse = False
        self._gives_way: Callable[[], bool] = lambda: False
        self._resting_until = 0.0
        self._looking = threading.Lock()
        if remote := self.trees.config.vault.remote:
            self.sync.take_engine(remote, take_over=take_over)
        self.trees.clear_scratch()
        suspend_orphaned_runs(lanes.journal)
        report_cut_off(lanes.journal)

    @property
    def stop_asked(self) -> bool:
        return bool(self.lanes.journal.entries([EngineStopAsked], after=self._born, last=1))

    def drain(self, *, decisions_only: bool = False, gives_way: Callable[[], bool] = lambda: False) -> None:
        """One wake-up: returns when nothing is being done and nothing more can be begun.

        Once `gives_way` is true, what can be left to the next engine is.
        """
        self._gives_way = gives_way
        try:
            self.wake()
            while self.look(start_work=not decisions_only):
                self.stirred.wait(_LOOK_SECONDS)
            self.sync.finish()
        finally:
            self.wind_down()

    def wake(self) -> None:
        """What is done at the start of each scheduled wake-up."""
        self.trees.mirror.clear_locks()
        self._synchronise(now=True)
        self._woken = self._may_peruse = True
        self._upkeep.wake()
        self._lookout.wake()
        self._liaison.wake()

    def look(self, *, start_work: bool = True) -> bool:
        """Begin whatever can be begun. Returns whether anything is being done."""
        self.stirred.clear()
        self.sync.insist()
        if self.stop_asked:
            self.stopping.set()
        with self._looking:
            if not self.stopping.is_set() and time.monotonic() >= self._resting_until:
                self._reload()
                if start_work:
                    self._mind_the_product()
                self._start_gate()
                if start_work:
                    self._start_jobs()
            busy, looking_out = self._working, bool(self._busy)
        for line in views.bus(self.lanes.journal, after=self._reported):
            self._reported = line.seq
            self._report(line)
        ended, self._was_busy = self._was_busy and not busy, busy
        due = ended or self.sync.age > (_PUSH_SECONDS if busy else _FRESH_SECONDS)
        if self.trees.config.vault.remote and due and self.sync.behind:
            self._synchronise(now=ended)
        self._notifier.tell_of_requests(self.trees.config)
        return busy or looking_out

    def rest(self, trouble: Exception) -> None:
        """After trouble that no ticket is to blame for, and that may not be recordable, begin nothing for a moment."""
        if str(trouble) != str(self.trouble):
            log.warning("%s", trouble)
        self.trouble, self._resting_until = trouble, time.monotonic() + _REST_SECONDS
        if isinstance(trouble, DISK_TROUBLE):
            self._notifier.tell_of_trouble(self.trees.config, f"disk {date.today()}", str(trouble))

    def wind_down(self) -> None:
        """Kill agents' commands, let model calls and approved actions end, and leave every run ready to be resumed."""
        self.stopping.set()
        while self._busy:
            time.sleep(0.05)

    @property
    def _working(self) -> bool:
        return bool(self._busy.keys() - {_LOOKOUT, _FORGE})

    def _synchronise(self, *, now: bool = False) -> None:
        if remote := self.trees.config.vault.remote:
            self.sync.start(remote, now=now)

    def _config(self) -> Config:
        """A bad edit leaves the last good config in force."""
        vault = self.trees.vault
        stamps = [stamp_of(vault / CONFIG_NAME), stamp_of(env_path(vault, self.trees.config)), int(time.monotonic())]
        if stamps != self._config_stamps:
            with suppress(ConfigError):
                fresh = self._equip()
                if fresh.config != self.trees.config:
                    self.trees = fresh
            self._config_stamps = stamps
        return self.trees.config

    def _reload(self) -> None:
        announce_changes(self.lanes.journal, settings_of(self._config(), self.trees.vault))

    def _pull_first(self) -> bool:
        """Whatever woke an idle line, it begins on the remote's latest notes. True if it has just pulled."""
        if self._working or not self.trees.config.vault.remote or self.sync.trouble or self.sync.age < _FRESH_SECONDS:
            return False
        self._synchronise()
        self._reload()
        return True

    def _mind_the_product(self) -> None:
        if _LOOKOUT not in self._busy and self._lookout.due(self.trees):
            task = partial(self._lookout.look, self.trees, self.stopping.is_set)
            self._spawn(_LOOKOUT, None, task, self._rest_for, is_work=False)
        if _FORGE not in self._busy and self._liaison.due(self.trees.config):
            self._spawn(_FORGE, None, self._liaise, self._rest_for, is_work=False)
        apply_rules(self.lanes.journal, self.trees.config)

    def _liaise(self) -> None:
        if self._liaison.look(self.trees.config):
            self._lookout.wake()

    def _start_gate(self) -> None:
        """Decisions of one sort are carried out in order. A long action holds up no merge, nor a merge an answer."""
        lanes = self.lanes
        for request in views.decided(lanes.journal):
            approved = request.verdict == "approved"
            sort = (
                "an action" if approved and request.asks.action else "a landing" if request.asks.commit else "a reply"
            )
            if sort not in self._busy:
                self._pull_first()
                ensure_room(self.trees.state, self.trees.vault)
                self._spawn(sort, None, partial(self._carry_out, request), partial(reopen, lanes, request))
        for merged in unwatched(lanes.journal):
            if merged.merge not in self._busy and not self._gives_way():
                task = partial(watch_production, lanes, self.trees, merged, self._check_watch)
                self._spawn(merged.merge, None, task, self._rest_for)
        woken, self._woken = self._woken, False
        if woken and "production" not in self._busy and (doubted := doubts(lanes.journal)):
            self._spawn("production", None, partial(look_again, lanes, self.trees, doubted), self._rest_for)

    def _carry_out(self, request: views.Request) -> None:
        """What cannot be undone is checked against the remote's latest notes, however busy the line is."""
        if (remote := self.trees.config.vault.remote) and request.verdict == "approved" and request.asks.commit:
            self.sync.run(remote)
            self.sync.insist()
        carry_out(self.lanes, self.trees, request, self.stopping.is_set)

    def _rest_for(self, reason: str) -> None:
        self.rest(ShiftlineError(reason))

    def _check_watch(self) -> None:
        if self.stopping.is_set() or self._gives_way():
            raise Interrupted("the next engine goes on watching")

    def _start_jobs(self) -> None:
        config, journal = self.trees.config, self.lanes.journal
        ensure_room(self.trees.state, self.trees.vault)
        obstacle = self.lanes.vault.history.obstacle()
        now = situation(self.lanes, config, self.lanes.vault.board() if obstacle else reconcile(self.lanes, config))
        troubles = {"vault": obstacle, "remote": self.sync.trouble if config.vault.remote and not obstacle else None}
        notice_stalls(journal, now, self._busy, troubles)
        if obstacle:
            raise VaultBusy(obstacle)
        tidy(self.lanes, self.trees, now.board, self._busy)
        if not self._working or time.monotonic() - self._tended > _TEND_SECONDS:
            self._minding_memory(partial(self._tend, now))
        at_the_gate = {request.ticket for request in views.decided(journal)}
        for card in queue(now):
            running = list(filter(None, self._busy.values()))
            if len(running) >= config.clock.parallel:
                break
            # A brief waits for the probes, so that it carries no fact that has just gone stale.
            if card.lane == "idea" and _PROBES in self._busy:
                continue
            if card.id and card.id not in {*self._busy, *at_the_gate} and hold(card, now, running) is None:
                if self._pull_first():
                    return self._start_jobs()
                with suppress(Interrupted):
                    self._start_job(card.id, card)
        return None

    def _tend(self, now: Situation) -> None:
        config, self._tended = now.config, time.monotonic()
        due = self._upkeep.tend(config, now.board)
        if due and _PROBES not in self._busy and not views.pause(self.lanes.journal):
            self._in_background(_PROBES, partial(self._upkeep.probe, config, due, self.stopping.is_set))
        if (
            self._may_peruse
            and config.memory.librarian
            and now.on_duty
            and not now.halt
            and LIBRARIAN not in self._busy
        ):
            self._may_peruse = False
            self._start_librarian(config)

    def _start_librarian(self, config: Config) -> None:
        from shiftline.engine.librarian import peruse, unread

        def check() -> None:
            if self.stopping.is_set() or views.pause(self.lanes.journal):
                raise Interrupted("the next wake-up reads on")

        def read() -> None:
            for path in paths:
                peruse(self.lanes, config, self._caller, path, check)

        if paths := unread(self.lanes):
            self._in_background(LIBRARIAN, read)

    def _in_background(self, name: str, task: Callable[[], None]) -> None:
        self._spawn(name, None, partial(self._minding_memory, task), self._rest_for, is_work=False)

    def _minding_memory(self, task: Callable[[], None]) -> None:
        """Trouble with memory is said once a day, and holds up no ticket."""

        def say(reason: str) -> None:
            announce(self.lanes.journal, f"memory:{date.today()}:{reason[:40]}", f"memory was not kept up: {reason}")

        try:
            _reporting_bugs(task, say)
        except (VaultBusy, Later):
            pass
        except (ShiftlineError, OSError) as error:
            blame_disk(error, self.trees.vault)
            say(str(error))

    def _start_job(self, ticket: str, card: Card) -> None:
        # A wake-up with nothing to do never loads the agents.
        from shiftline.engine.work import fail, work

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
        job = Job(self.lanes, self.trees, self._caller, ticket, card, epoch, self.stopping, self._config)
        self._spawn(ticket, card, lambda: work(job), lambda reason: fail(job, reason))

    def _spawn(
        self,
        name: str,
        card: Card | None,
        task: Callable[[], None],
        failed: Callable[[str], None],
        is_work: bool = True,
    ) -> None:
        def guarded() -> None:
            try:
                _reporting_bugs(task, failed)
            except Interrupted:
                pass
            except (*DISK_TROUBLE, ShiftlineError) as error:
                self.rest(error)
            finally:
                with self._looking:
                    del self._busy[name]
                self.stirred.set()

        self._busy[name] = card
        self.started += is_work
        threading.Thread(target=guarded, name=name, daemon=True).start()


def _reporting_bugs(task: Callable[[], None], failed: Callable[[str], None]) -> None:
    """A bug of the line's own costs one request, not the night."""
    try:
        task()
    except (*DISK_TROUBLE, ShiftlineError, Interrupted):
        raise
    except Exception as error:
        log.exception("unexpected error")
        failed(f"Shiftline hit an error of its own ({type(error).__name__}: {error}). See .shiftline/engine.log.")
