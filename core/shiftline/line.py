"""`Line`, the one face that every front end uses."""

import getpass
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import Popen
from typing import Self

from shiftline import redact
from shiftline.boundary.settings import settings_of, unseen_changes
from shiftline.boundary.trees import Trees
from shiftline.config import Config, ConfigError, Model, Price, load_config
from shiftline.context.transcript import Transcript
from shiftline.desk import Desk
from shiftline.disk import state_home
from shiftline.engine import lock
from shiftline.engine.clock import keep_time
from shiftline.engine.detach import detach, last_words
from shiftline.engine.drain import Engine
from shiftline.engine.runs import transcript_path
from shiftline.engine.sync import Sync
from shiftline.engine.watch import changes
from shiftline.environment import load_environment
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.gate.actions import under_way
from shiftline.gate.causes import MODEL
from shiftline.gate.lanes import DELETED, Lanes
from shiftline.gate.merge import marked_if_stale
from shiftline.gate.requests import MAX_REPLY_CHARS, decide, find_request
from shiftline.journal import views
from shiftline.journal.asking import withdraw
from shiftline.journal.events import (
    LINE,
    OPERATOR,
    BoundarySeen,
    EngineStarted,
    EngineStopAsked,
    PauseSet,
    Posted,
    Verdict,
)
from shiftline.journal.store import Entry, Journal
from shiftline.journal.views import BusLine, Request, Run, Spend
from shiftline.ledger import Ledger, find_run, ledger_of
from shiftline.library import Library
from shiftline.models.client import Message
from shiftline.onboarding.doctor import Diagnosis, examine
from shiftline.onboarding.locate import find_vault, register
from shiftline.onboarding.service import SERVICES, Service, service_for
from shiftline.onboarding.unattended import examine_unattended
from shiftline.report import Report, periods, reports
from shiftline.status import Status, reasons, status_of
from shiftline.vault.board import FINISHED
from shiftline.vault.store import Vault
from shiftline.vault.tickets import LANES, PRIORITIES, Card, Ticket, one_of

__all__ = ["AlreadyRunning", "Line", "Status"]


class AlreadyRunning(ShiftlineError):
    """Another engine is on duty for this vault."""


class Line:
    """A vault and its journal. Only `tick`, `run` and `settle` act; everything else reads or records."""

    def __init__(self, root: Path) -> None:
        self.vault = Vault(root.resolve())
        self.journal = Journal(self.vault.private / "journal.db")
        self._lanes = Lanes(self.vault, self.journal)
        self.memory = Library(self._lanes, self.config)
        self.merges = Desk(self._lanes, self._equip, self.config)
        self._settlers: dict[str, Popen[bytes]] = {}
        # Where the demo's scripted model listens, while it does.
        self.scripted_at: str | None = None

    @classmethod
    def find(cls, given: Path | None = None) -> Self:
        return cls(find_vault(given))

    def close(self) -> None:
        self.journal.close()

    def config(self) -> Config:
        config = load_config(self.vault.root)
        load_environment(self.vault.root, config)
        if self.scripted_at:
            # The price is made up, so that the demo has spend to show.
            scripted = Model(name="openai/scripted-demo", api_base=self.scripted_at, price=Price(input=2, output=8))
            return config.model_copy(update={"models": dict.fromkeys(config.models, scripted)})
        return config

    # Tickets

    def tickets(self) -> list[Card]:
        return self.vault.board().cards

    def card(self, name: str) -> Card:
        return self.vault.board().find(name)

    def ticket(self, name: str) -> Ticket:
        board = self.vault.board()
        card = board.find(name)
        if card.id in board.duplicates:
            raise ShiftlineError(card.problem)
        return self.vault.ticket(card)

    def why(self, names: Sequence[str] | None = None) -> dict[str, str]:
        """For these tickets, or all in the lanes that the line drains: what each is doing, or why it is not."""
        return reasons(self._lanes, self.config(), self._on_duty(), names)

    def add(
        self,
        title: str,
        *,
        lane: str = "idea",
        body: str = "",
        after: Sequence[str] = (),
        decision: str = "",
        priority: str = "normal",
    ) -> Card:
        board = self.vault.board()
        fields: dict[str, str | list[str]] = {
            "lane": one_of(LANES, lane, "lane"),
            "priority": one_of(PRIORITIES, priority, "priority"),
            "after": [board.find(name).id or "" for names in after for name in names.replace(",", " ").split()],
            "decision": decision,
        }
        with suppress(ConfigError):
            self.config()
        if redact.secrets_in(f"{title}\n{body}"):
            raise ShiftlineError(
                "The ticket holds one of your keys, and would be committed. Name its variable instead."
            )
        return self._lanes.add(title, body, fields, OPERATOR)

    def move(self, name: str, lane: str) -> Card:
        """Move a ticket by hand, which stops its run and voids its requests."""
        target = one_of(LANES, lane, "lane")
        with self.vault.locked():
            card = self.ticket(name).card
            if card.lane != target:
                try:
                    self._lanes.move(card, target, OPERATOR)
                except Interrupted:
                    raise ShiftlineError(f"{card.path} was being edited, so it was not moved. Try again.") from None
            return self.ticket(name).card

    def renumber(self) -> dict[str, str]:
        """Give a new id to each ticket that shares one with another. Returns the new ids by path."""
        with self.vault.locked():
            shared = self.vault.board().duplicates.items()
            ordered = [sorted(paths, key=lambda path: Path(path).stem != name) for name, paths in shared]
            return {path: self._lanes.give_id(path) for paths in ordered for path in paths[1:]}

    # The gate

    def inbox(self) -> list[Request]:
        return [marked_if_stale(self.vault, request) for request in views.requests(self.journal, state="open")]

    def requests(self, ticket: str) -> list[Request]:
        """All that were ever made about a ticket."""
        return views.requests(self.journal, ticket=ticket)

    def request(self, name: str) -> Request:
        return marked_if_stale(self.vault, find_request(self.journal, name))

    def diff(self, request: Request) -> str:
        """The change that a request is about, if it is about one."""
        return self.merges.reading(request).diff

    def decide(self, name: str, verdict: Verdict, text: str = "") -> Request:
        """Record a decision and return at once. The engine carries it out, or else a process that is started for it."""
        return self.decide_all([name], verdict, text)[0]

    def decide_all(self, names: Sequence[str], verdict: Verdict, text: str = "") -> list[Request]:
        """As `decide`, for all of them or for none. They are carried out in this order."""
        try:
            self.config()
        except ConfigError:
            # An engine on duty has the last good one.
            if not self._on_duty():
                raise
        asked = [find_request(self.journal, self.memory.request_meant(name)).id for name in names]
        with self.journal.transaction():
            requests = [decide(self.journal, name, verdict, text, getpass.getuser()) for name in dict.fromkeys(asked)]
        self._settlers |= dict.fromkeys(asked, detach(self.vault, "settle"))
        return requests

    def outcome(self, name: str, stop: threading.Event | None = None) -> str:
        """Wait until a decision has been carried out. Returns what came of it, and raises if that was a failure."""
        stop, settler = stop or threading.Event(), self._settlers.pop(name, None)
        while True:
            gone = settler is None or settler.poll() is not None
            request = self.request(name)
            if request.state != "decided":
                break
            if gone and not lock.is_held(self.vault.private / lock.ENGINE):
                raise ShiftlineError(
                    f"{name} is decided but not carried out: {last_words(self.vault)}\nRun `shiftline tick`."
                )
            if stop.wait(0.05):
                return f"{name} is still being carried out."
        if request.outcome != "done":
            raise ShiftlineError(
                request.result + (f"\n{name} is back in the inbox." if request.state == "open" else "")
            )
        return request.result

    def approve(self, name: str) -> str:
        return self.outcome(self.decide(name, "approved").id)

    def reject(self, name: str, why: str) -> str:
        return self.outcome(self.decide(name, "rejected", why).id)

    def answer(self, name: str, text: str) -> str:
        return self.outcome(self.decide(name, "answered", text).id)

    def revert(self, ticket: str, why: str = "") -> str:
        """Take a ticket's last merge out of the base, if the checks pass without it."""
        return self.outcome(self.decide(self.merges.ask_to_revert(ticket), "approved", why[:MAX_REPLY_CHARS]).id)

    # The engine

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
        self.sandbox()
        with self._engine(report, take_over) as engine:
            keep_time(engine, started)

    def settle(self) -> None:
        """Carry out recorded decisions, unless an engine does so first."""
        while views.decided(self.journal):
            with lock.held(self.vault.private / lock.ENGINE, 0.2) as ours:
                if ours:
                    engine = Engine(self._lanes, self._equip)
                    engine.drain(decisions_only=True, gives_way=self._on_duty)
                    if engine.trouble or engine.stop_asked:
                        raise ShiftlineError(str(engine.trouble or "It was stopped."))

    def start(self, *, until_exit: bool = False, take_over: bool = False) -> None:
        """Run the line in a process of its own, which outlives this one unless `until_exit` is set."""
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
        return under_way(self.journal) if lock.is_held(self.vault.private / lock.ENGINE) else []

    def stop(self) -> bool:
        """Ask the engine to stop, and wait for model calls in flight to end. False if none was running."""
        was_running = self._on_duty()
        while self._on_duty():
            self.journal.append(EngineStopAsked())
            with lock.held(self.vault.private / lock.DUTY, 10):
                pass
        return was_running

    def stop_run(self, name: str) -> Run:
        """Stop one run, named by itself or its ticket. The ticket goes to the backlog, and its work is kept."""
        run = self._live_run(name)
        if run is None and not name.startswith("run-") and (card := self.card(name)).lane == "building":
            # Between two runs, its checks or its preview are what is stopped.
            run = next(iter(self.runs(1, ticket=card.id or "")), None)
        if run is None:
            raise ShiftlineError(f"{name} has no run to stop. `shiftline status` shows those that are going.")
        self.move(run.ticket, "backlog")
        return run

    def post(self, name: str, text: str) -> Run | None:
        """Send a message to a run, or to whoever works on a ticket next. Returns the run that will read it first."""
        run = self._live_run(name)
        if run is None and name.startswith("run-"):
            raise ShiftlineError(f"{name} is not going. Send the message to its ticket instead.")
        card = self.card(run.ticket if run else name)
        if card.lane in FINISHED or card.lane == "review":
            advice = " Reject its request to have it changed." * (card.lane == "review")
            raise ShiftlineError(f"{card.id} is in {card.lane}, where no agent would read it.{advice}")
        if not 0 < len(text.strip()) <= MAX_REPLY_CHARS:
            raise ShiftlineError(f"Write 1 to {MAX_REPLY_CHARS:,} characters.")
        self.config()
        self.journal.append(Posted(ticket=card.id, sender=OPERATOR, to=run and run.agent, text=text.strip()))
        return run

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
        return examine_unattended(self.vault.root, notify) if unattended else examine(self._lanes, self._equip, notify)

    def service(self, kind: str) -> Service:
        """The text that makes systemd, launchd or cron keep this line going. Nothing is installed."""
        return service_for(one_of(SERVICES, kind, "kind of service"), self.vault.root, self.config())

    # Looking

    def status(self) -> Status:
        return status_of(self._lanes, self.config, self._on_duty())

    def acknowledge(self, changes: Sequence[str]) -> None:
        """Take the boundary's `changes`, as `status` gave them, off the screen."""
        settings = settings_of(self.config(), self.vault.root)
        if unseen_changes(self.journal, settings) != list(changes):
            raise ShiftlineError("The boundary has changed again. Look once more.")
        self.journal.append(BoundarySeen(settings=settings))

    def report(self, since: str = "", until: str = "", by: str = "") -> list[Report]:
        """One for the whole period, or one for each `day`, `week` or `month` of it."""
        first = self.journal.query("SELECT at FROM events ORDER BY seq LIMIT 1")
        spans = periods(since, until, by, self.config().clock.zone, first[0][0] if first else time.time())
        gone = (ticket for ticket, place in views.places(self.journal).items() if place.lane == DELETED)
        return reports(self.journal, spans, [*gone, *(one.id or "" for one in self.tickets() if one.lane == "dropped")])

    def bus(self, ticket: str | None = None, last: int = -1) -> list[BusLine]:
        return views.bus(self.journal, ticket=ticket, last=last)

    def log(self, ticket: str | None = None, last: int = -1) -> list[Entry]:
        return self.journal.entries(ticket=ticket, last=last)

    def runs(self, last: int = -1, **equal: str) -> list[Run]:
        return views.runs(self.journal, last=last, **equal)

    def spend(self, **equal: str) -> Spend:
        return views.spend(self.journal, since=0, **equal)

    def transcript(self, run: str) -> list[Message]:
        """Its whole history, whatever has been compacted."""
        return Transcript(transcript_path(self.vault, find_run(self._lanes, run)[1])).messages

    def context(self, run: str) -> Ledger:
        return ledger_of(self._lanes, run)

    def changes(self, stop: threading.Event) -> Iterator[None]:
        """Yields whenever anything that a front end shows may have changed, until `stop` is set."""
        return changes(self._lanes, stop)

    def _live_run(self, name: str) -> Run | None:
        runs = self.runs(id=name) if name.startswith("run-") else self.runs(1, ticket=self.card(name).id or "")
        return next((run for run in runs if run.live), None)

    def _on_duty(self) -> bool:
        return lock.is_held(self.vault.private / lock.DUTY)

    def _equip(self) -> Trees:
        state = state_home() / self.journal.id
        return Trees(self.config(), self.vault.root, state, known_commands=self.scripted_at is not None)

    @contextmanager
    def _engine(self, report: Callable[[BusLine], None], take_over: bool) -> Iterator[Engine]:
        with lock.held(self.vault.private / lock.DUTY, 1) as ours:
            if not ours:
                raise AlreadyRunning("The engine is already running for this vault.")
            for request in self.actions_under_way():
                report(BusLine(0, time.time(), None, LINE, None, f"waits for the action of {request} to end"))
            with lock.held(self.vault.private / lock.ENGINE, float("inf")):
                engine = Engine(self._lanes, self._equip, report, take_over=take_over)
                register(self.vault.root, engine.trees.config.product.repo)
                yield engine
