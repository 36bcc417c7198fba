"""Starting, pausing and stopping the engine, and trying what it needs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from shiftline.engine import lock
from shiftline.engine.detach import detach, last_words
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.asking import withdraw
from shiftline.journal.causes import MODEL
from shiftline.journal.events import LINE, OPERATOR, EngineStarted, EngineStopAsked, PauseSet
from shiftline.journal.views import BusLine
from shiftline.line.opened import Opened
from shiftline.onboarding.locate import register
from shiftline.vault.tickets import one_of

if TYPE_CHECKING:
    from shiftline.engine.drain import Engine
    from shiftline.onboarding.doctor import Diagnosis
    from shiftline.onboarding.service import Service


class AlreadyRunning(ShiftlineError):
    """Another engine is on duty for this vault."""


class Running(Opened):
    def tick(self, report: Callable[[BusLine], None] = lambda line: None, *, take_over: bool = False) -> bool:
        """One wake-up, in this process. Returns whether there was any work."""
        with self._engine(report, take_over) as engine:
            engine.drain()
            if engine.trouble:
                raise ShiftlineError(f"The wake-up was cut short: {engine.trouble}")
            if engine.sync.trouble:
                report(BusLine(0, time.time(), None, LINE, None, engine.sync.trouble))
            return engine.started > 0

    def run(
        self,
        report: Callable[[BusLine], None] = lambda line: None,
        *,
        take_over: bool = False,
        started: Callable[[], None] = lambda: None,
    ) -> None:
        """Keep the line running, in this process, until it is stopped."""
        from shiftline.engine.clock import keep_time

        self.sandbox()
        with self._engine(report, take_over) as engine:
            keep_time(engine, started)

    def settle(self) -> None:
        """Carry out recorded decisions, unless an engine does so first."""
        from shiftline.engine.drain import Engine

        while views.decided(self.journal):
            with lock.held(self.vault.private / lock.ENGINE, 0.2) as ours:
                if ours:
                    engine = Engine(self._lanes, self._equip)
                    engine.drain(decisions_only=True, gives_way=self._on_duty)
                    if engine.trouble or engine.stop_asked:
                        raise ShiftlineError(str(engine.trouble or "It was stopped."))

    def start(self, *, until_exit: bool = False, take_over: bool = False) -> None:
        """Run the line in a process of its own, which outlives this one unless `until_exit` is set."""
        from shiftline.engine.sync import Sync

        self.sandbox()
        if self._on_duty():
            raise AlreadyRunning("The engine is already running. `shiftline stop` stops it.")
        if remote := self.config().vault.remote:
            Sync(self._lanes).take_engine(remote, take_over=take_over)
        head = self.journal.head()
        process = self._started = detach(self.vault, "accompany" if until_exit else "run")
        while not self.journal.events(EngineStarted, after=head):
            if process.poll() is not None:
                raise ShiftlineError(f"The engine did not start: {last_words(self.vault)}")
            if self._on_duty() and self.actions_under_way():
                return
            time.sleep(0.05)

    def actions_under_way(self) -> list[str]:
        """The requests whose commands are running. An engine that is started meanwhile begins when they end."""
        from shiftline.gate.actions import under_way

        return under_way(self.journal) if lock.is_held(self.vault.private / lock.ENGINE) else []

    def stop(self) -> bool:
        """Ask the engine to stop, and wait for model calls in flight to end. False if none was running."""
        was_running = self._on_duty()
        while self._on_duty():
            self.journal.append(EngineStopAsked())
            with lock.held(self.vault.private / lock.DUTY, 10):
                pass
        return was_running

    def pause(self) -> None:
        if not views.pause(self.journal):
            self.journal.append(PauseSet(paused=True, by=OPERATOR))

    def resume(self) -> None:
        if views.pause(self.journal):
            self.journal.append(PauseSet(paused=False, by=OPERATOR))
            withdraw(self.journal, MODEL, "The line was resumed.")

    def sandbox(self) -> str:
        """The name of the sandbox that work would run in. Raises, with the remedy, if none starts."""
        return self._equip().sandbox.name

    def doctor(self, *, unattended: bool = False, notify: bool = False) -> Iterator[Diagnosis]:
        """`unattended` tries everything as a service would; `notify` sends a message to each address."""
        from shiftline.onboarding.doctor import examine
        from shiftline.onboarding.unattended import examine_unattended

        return examine_unattended(self.vault.root, notify) if unattended else examine(self._lanes, self._equip, notify)

    def service(self, kind: str) -> Service:
        """The text that makes systemd, launchd or cron keep this line going. Nothing is installed."""
        from shiftline.onboarding.service import SERVICES, service_for

        return service_for(one_of(SERVICES, kind, "kind of service"), self.vault.root, self.config())

    def backup(self, file: Path) -> None:
        """Save the vault, journal, transcripts and branches in a new file, without your keys."""
        from shiftline.backup import save

        save(self._lanes, self._equip(), file)

    @classmethod
    def from_backup(cls, file: Path, vault: Path) -> Self:
        """A paused line, in a new folder."""
        from shiftline.backup import restore

        restore(file, vault.resolve())
        return cls(vault)

    @contextmanager
    def _engine(self, report: Callable[[BusLine], None], take_over: bool) -> Iterator[Engine]:
        from shiftline.engine.drain import Engine

        with lock.held(self.vault.private / lock.DUTY, 1) as ours:
            if not ours:
                raise AlreadyRunning("The engine is already running for this vault.")
            for request in self.actions_under_way():
                report(BusLine(0, time.time(), None, LINE, None, f"waits for the action of {request} to end"))
            with lock.held(self.vault.private / lock.ENGINE, float("inf")):
                engine = Engine(self._lanes, self._equip, report, take_over=take_over)
                register(self.vault.root, engine.trees.config.product.repo)
                yield engine
