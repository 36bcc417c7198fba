"""The scheduler. It starts recorded decisions and tickets on worker threads, and gives each watcher its turn."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.engine.live_config import LiveConfig
from shiftline.engine.queue import hold, queue, situation
from shiftline.engine.recovery import reconcile, recover
from shiftline.engine.threads import Task, Threads
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import LINE, EngineStopAsked
from shiftline.journal.held import due_decisions, specs_to_write
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket, notice_move
from shiftline.log import ignoring, log
from shiftline.trees.making import Trees
from shiftline.vault.history import VaultBusy
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card

# Planners wait for the task of this name, so that their briefs hold no fact that a probe is about to disprove.
PROBES = "probes"
_REPLIES = "replies"
_ROUND_SECONDS = 1
_REST_SECONDS = 3

# Makes the task that works on a ticket, from its card and the number of its last move.
TicketWork = Callable[["Engine", Card, int | None], Task]


class Engine:
    """Runs the rounds of the line. Create it only while holding the engine's lock."""

    def __init__(
        self, vault: Vault, journal: Journal, config: LiveConfig, watchers: Sequence[Watcher], work: TicketWork
    ) -> None:
        self.vault = vault
        self.journal = journal
        self.threads = Threads(self.rest)
        self.trouble: Exception | None = None
        self._config = config
        self._watchers = watchers
        self._work = work
        self._first_event = journal.head()
        self._yielding: Callable[[], bool] = lambda: False
        self._resting_until = 0.0
        for watcher in watchers:
            watcher.start(self.config)
        recover(vault, journal, self.trees.state)

    @property
    def trees(self) -> Trees:
        return self._config.trees

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def stopping(self) -> threading.Event:
        return self.threads.stopping

    @property
    def stop_asked(self) -> bool:
        return bool(self.journal.entries([EngineStopAsked], after=self._first_event, last=1))

    def latest_config(self) -> Config:
        return self._config.reload()

    def run_until_idle(self, *, decisions_only: bool = False, yielding: Callable[[], bool] = lambda: False) -> None:
        """Run rounds until nothing is running. `yielding` says whether another engine is waiting for the lock.

        With `decisions_only`, the only tickets that start are those which the operator wants planned at once.
        """
        self._yielding = yielding
        try:
            self.wake()
            while self.run_round(start_tickets=not decisions_only):
                if yielding() and self.threads.only_tickets:
                    break
                self.threads.changed.wait(_ROUND_SECONDS)
            for watcher in self._watchers:
                watcher.finish()
        finally:
            self.threads.stop()

    def wake(self) -> None:
        """Begin a scheduled wake-up: clear the mirror's stale locks and tell the watchers."""
        self.trees.mirror.clear_locks()
        for watcher in self._watchers:
            watcher.wake(self.config)

    def run_round(self, *, start_tickets: bool = True) -> bool:
        """Start whatever can be started. Returns whether anything is running."""
        self.threads.changed.clear()
        if self.stop_asked:
            self.stopping.set()
        try:
            with self.threads.frozen:
                if not self.stopping.is_set() and time.monotonic() >= self._resting_until:
                    self._config.reload_and_announce(self.journal)
                    for watcher in self._watchers if start_tickets else ():
                        watcher.before_decisions(self._round)
                    self._start_decisions()
                    # An engine that was started for a reply has read nothing yet, and the operator waits for it.
                    for watcher in self._watchers if start_tickets or _REPLIES not in self.threads else ():
                        watcher.after_decisions(self._round)
                    if start_tickets or specs_to_write(self.journal):
                        self._start_tickets(only_wanted=not start_tickets)
                busy = self.threads.busy
        finally:
            for watcher in self._watchers:
                watcher.after_round(self._round)
        return busy

    def rest(self, trouble: Exception) -> None:
        """Start no work for a few seconds, after an error that is no ticket's fault, such as a full disk."""
        if str(trouble) != str(self.trouble):
            log.warning("%s", trouble)
        self.trouble = trouble
        self._resting_until = time.monotonic() + _REST_SECONDS
        for watcher in self._watchers:
            watcher.trouble(self.config, trouble)

    @property
    def _round(self) -> Round:
        return Round(self.trees, self.threads, self._yielding)

    def _prepare_for_work(self) -> bool:
        """Let each watcher act before work starts. Returns whether one of them brought in changes."""
        changed = [watcher.before_work(self._round) for watcher in self._watchers]
        if any(changed):
            self._config.reload_and_announce(self.journal)
        return any(changed)

    def _start_decisions(self) -> None:
        """Start the next due decision of each idle queue. Actions, landings and replies each have their own queue."""
        for request in due_decisions(self.journal):
            # This import is late so that a wake-up with no decision starts quickly.
            from shiftline.requests.executing import queue_of, reopen

            name = queue_of(request)
            if name not in self.threads:
                self._prepare_for_work()
                ensure_room(self.trees.state, self.vault.root)
                run = partial(self._carry_out, request, irreversible=name != _REPLIES)
                self.threads.start(Task(name, run, partial(reopen, self.journal, request)))

    def _carry_out(self, request: views.Request, *, irreversible: bool) -> None:
        from shiftline.requests.executing import carry_out

        for watcher in self._watchers if irreversible else ():
            watcher.before_approval(self.config)
        carry_out(self.vault, self.journal, self.trees, request, self.stopping.is_set)

    def _start_tickets(self, *, only_wanted: bool) -> None:
        config = self.config
        ensure_room(self.trees.state, self.vault.root)
        obstacle = self.vault.history.obstacle()
        board = self.vault.board() if obstacle else reconcile(self.vault, self.journal, config)
        now = situation(self.vault, self.journal, config, board, obstacle)
        for watcher in () if only_wanted else self._watchers:
            watcher.before_tickets(self._round, now)
        if obstacle:
            raise VaultBusy(obstacle)
        being_decided = {request.ticket for request in views.decided(self.journal)}
        for card in queue(now):
            running, is_wanted = self.threads.cards, card.id in now.wanted
            # The operator is waiting for the specs that they want, so builds do not take those planners' places.
            is_full = sum((other.id in now.wanted) == is_wanted for other in running) >= config.clock.parallel
            if not is_wanted and (is_full or only_wanted):
                break
            if is_wanted and (is_full or card.lane != Lane.IDEA):
                continue
            if card.lane == Lane.IDEA and PROBES in self.threads:
                continue
            if card.id not in self.threads and card.id not in being_decided and hold(card, now, running) is None:
                if self._prepare_for_work():
                    return self._start_tickets(only_wanted=only_wanted)
                with ignoring(Interrupted, doing=f"start {card.id}"):
                    self._start_ticket(card)
        return None

    def _start_ticket(self, card: Card) -> None:
        log.info("starting %s in the sandbox `%s`", card.id, self.trees.sandbox.name)
        with self.vault.locked():
            if self.vault.ticket(card).card.lane != card.lane:
                self.threads.changed.set()
                return
            notice_move(self.journal, card)
            if card.lane == Lane.READY:
                move_ticket(self.vault, self.journal, card, transitions.STARTED, LINE)
                card = replace(card, lane=Lane.BUILDING.value)
            last_move = views.place(self.journal, card.id or "").seq
        self.threads.start(self._work(self, card, last_move))
