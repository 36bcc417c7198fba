"""The home screen. Workers only post messages; its handlers own what is shown."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from shiftline.desk import Reading
from shiftline.gate.consequences import consequences
from shiftline.journal.events import Verdict
from shiftline.journal.views import Request, Run
from shiftline.line import Line
from shiftline.redact import redact
from shiftline_tui.room import keys, prompts, snapshot
from shiftline_tui.room.attention import Stopwatch
from shiftline_tui.room.dialogs import Choose, Confirm, Help, Write
from shiftline_tui.room.memory import MemoryScreen
from shiftline_tui.room.panes import Agents, Board, Bus, Inbox, run_row
from shiftline_tui.room.reader import RequestCard
from shiftline_tui.room.report import ReportScreen
from shiftline_tui.status import summary, warnings
from shiftline_tui.text import plain, row, safe


@dataclass
class Refreshed(Message):
    now: snapshot.Snapshot


@dataclass
class DiffLoaded(Message):
    request: Request
    reading: Reading
    left_to_you: str


@dataclass
class Finished(Message):
    text: str
    failed: bool = False


class Home(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings()
    AUTO_FOCUS = "#inbox"

    def __init__(self, line: Line, read_only: bool) -> None:
        super().__init__()
        self.line = line
        self.read_only = read_only
        self.now: snapshot.Snapshot | None = None
        self.inbox, self.card, self.board, self.agents, self.bus = Inbox(), RequestCard(), Board(), Agents(), Bus()
        self.stopwatch = Stopwatch(self._record_view)
        self._zoomed, self._away = "", False
        self._leaving = threading.Event()
        self._reading = threading.Lock()
        self._watcher = threading.Thread(target=self._follow, daemon=True)

    def compose(self) -> ComposeResult:
        yield Static(id="header")
        yield Static(id="warnings")
        with Horizontal(id="middle"):
            with Vertical(id="side"):
                yield from (self.inbox, self.board, self.agents)
            yield self.card
        yield self.bus
        yield Static(id="footer")

    def on_mount(self) -> None:
        self._ticker = self.set_interval(
            1, lambda: self.agents.show_runs(self.now.runs if self.now else []), pause=True
        )
        self._watcher.start()

    def on_unmount(self) -> None:
        self.stopwatch.watch(None)
        self._leaving.set()
        self._watcher.join(2)

    def on_refreshed(self, message: Refreshed) -> None:
        before, now = self.now, message.now
        self.now = now
        if before == now:
            return
        self.query_one("#header", Static).update(Text(" ") + summary(now.status), layout=False)
        raised = warnings(now.status) + ["READ-ONLY"] * self.read_only
        self.query_one("#warnings", Static).update(
            row(f" {' · '.join(raised)} ".replace("CHANGED", "CHANGED: press b", 1))
        )
        self.query_one("#warnings").display = bool(raised)
        self.inbox.show(now.inbox)
        self.board.show_board(now)
        self.agents.show_runs(now.runs)
        self.bus.show_bus(now)
        self._ticker.resume() if any(run.state == "running" for run in now.runs) else self._ticker.pause()
        self._show_selected()

    def on_option_list_option_highlighted(self) -> None:
        self._show_selected()

    def on_option_list_option_selected(self) -> None:
        self.action_zoom("card")

    def on_diff_loaded(self, message: DiffLoaded) -> None:
        self.card.show_reading(message.request, message.reading, message.left_to_you)
        self._show_selected()

    def on_finished(self, message: Finished) -> None:
        text, failed = safe(redact(message.text)), message.failed
        self.notify(text, severity="error" if failed else "information", timeout=12 if failed else 4, markup=False)

    def action_approve(self) -> None:
        if request := self._request_on_screen():
            requests = self.inbox.marked or [request]
            if "approved" not in consequences(requests[0].asks):
                return self._write(request, "answered", "Answer")
            unsent = sum(len(self.line.merges.comments(one)) for one in requests)
            self.app.push_screen(
                prompts.approval(requests, unsent), lambda yes: self._decide(requests, "approved", "") if yes else None
            )
        return None

    def action_mark(self) -> None:
        if request := self._request_on_screen():
            evidence = request.asks.evidence
            if request.result or not (request.asks.kind == "fact" or (evidence and not evidence.unexpected)):
                return self.on_finished(Finished("Only facts, and merges with no surprise, are approved together."))
            self.inbox.mark(request)
        return None

    def action_comment(self) -> None:
        request, line = self._request_on_screen(), self.card.under_cursor
        if not request:
            return
        if not (request.asks.evidence and line and (path := line.path)):
            hint = "Press d, move to a line of the change with j or ], then c."
            return self.on_finished(Finished(hint if request.asks.evidence else "Only a merge takes comments."))

        def keep(text: str | None) -> None:
            if text is not None and self._reporting(
                lambda: self.line.merges.comment(request.id, path, line.number, text)
            ):
                self._in_background(lambda: self._load_diff(request), refresh=False)

        self.app.push_screen(prompts.comment(line, self.line.merges.comments(request)), keep)

    def action_jump(self, direction: int) -> None:
        self.card.jump(direction)

    def action_view(self, name: str) -> None:
        self.card.turn_view(name)

    def action_reject(self) -> None:
        if request := self._request_on_screen():
            self._write(request, "rejected", "Reject")

    def action_advise(self) -> None:
        if request := self._request_on_screen():
            if "answered" in consequences(request.asks):
                self._write(request, "answered", "Answer")
            else:
                self.on_finished(Finished(f"{request.id} takes a (approve) or r (reject)."))

    def action_new(self) -> None:
        def add(title: str | None) -> None:
            if title:
                self._in_background(lambda: f"Added {self.line.add(title).id} to idea.")

        if self._may_act():
            self.app.push_screen(Write("New ticket", Text("Say what you want. The planner writes the spec.")), add)

    def action_message(self) -> None:
        def write(run: Run) -> None:
            def send(text: str | None) -> None:
                if text:
                    self._in_background(
                        lambda: "Sent." if self.line.post(run.ticket, text) else "Kept for its next run."
                    )

            body = Text("It reads this on its next turn, and so do the ticket's later runs.")
            self.app.push_screen(Write(f"Message to the {run.agent} on {run.ticket}", body), send)

        self._with_a_run("Message", write)

    def action_stop_run(self) -> None:
        def confirm(run: Run) -> None:
            def stop(yes: bool | None) -> None:
                if yes:
                    self._in_background(lambda: f"Stopped the run on {self.line.stop_run(run.id).ticket}.")

            body = Text(f"{run.ticket} goes to the backlog, and its work is kept.")
            self.app.push_screen(Confirm(f"Stop the {run.agent} on {run.ticket}?", body), stop)

        self._with_a_run("Stop", confirm)

    def action_boundary(self) -> None:
        changes = self.now.status.boundary_changes if self.now else ()
        body = plain("\n".join(changes) or "Nothing has changed since you last looked.")
        if not changes or self.read_only:
            self.app.push_screen(Help("The boundary", body))
        else:
            self.app.push_screen(
                Confirm("The boundary changed. Stop showing this?", body),
                lambda yes: self._in_background(lambda: self.line.acknowledge(changes)) if yes else None,
            )

    def action_pause(self) -> None:
        if self._may_act() and self.now:
            self._in_background(self.line.resume if self.now.status.engine == "paused" else self.line.pause)

    def action_start(self) -> None:
        if self._may_act():
            self._in_background(self.line.start)

    def action_zoom(self, pane: str) -> None:
        self._zoomed = "" if pane == self._zoomed else pane
        self.set_classes(f"zoom-{self._zoomed} zoomed" if self._zoomed else "")
        self.query_one(f"#{self._zoomed or 'inbox'}").focus()
        self._show_selected()

    def action_scroll_card(self, direction: int) -> None:
        self.card.scroll_relative(y=direction * max(self.card.size.height // 2, 1), animate=False)

    def action_memory(self) -> None:
        self._visit(MemoryScreen(self.line, self.read_only))

    def action_report(self) -> None:
        self._visit(ReportScreen(self.line))

    def action_help(self) -> None:
        self.app.push_screen(Help("Keys", keys.help_table()))

    def _show_selected(self) -> None:
        request, status = self.inbox.selected, self.now.status if self.now else None
        if request and request != self.card.request and (request.asks.evidence or request.asks.base):
            self._in_background(lambda: self._load_diff(request), refresh=False)
        self.card.show_request(request, engine_stopped=bool(status and not status.on_duty))
        in_view = self._zoomed in ("", "card") and not (self._away or self.read_only)
        self.stopwatch.watch(request if in_view else None)
        reading = self.card.reading if self._zoomed == "card" else None
        labels = {
            **(_reading_labels(reading) if reading else {}),
            "a": "answer" if request and "approved" not in consequences(request.asks) else "approve",
        }
        if not reading:
            labels["p"] = "resume" if status and status.engine == "paused" else "pause"
            labels |= {"s": "start", "n": ""} if status and not status.on_duty and request else {}
            labels |= {"s": "start", "d": ""} if status and not status.on_duty and not request else {}
        self.query_one("#footer", Static).update(keys.footer(self.read_only, labels), layout=False)

    def _with_a_run(self, verb: str, then: Callable[[Run], None]) -> None:
        runs = self.now.runs if self.now else []
        if not self._may_act():
            return
        if not runs:
            self.on_finished(Finished("No run is going."))
        elif len(runs) == 1:
            then(runs[0])
        else:
            choice = Choose(verb, [run_row(run) for run in runs])
            self.app.push_screen(choice, lambda index: None if index is None else then(runs[index]))

    def _may_act(self) -> bool:
        if self.read_only:
            self.on_finished(Finished("This room is read-only."))
        return not self.read_only

    def _request_on_screen(self) -> Request | None:
        if not self._may_act():
            return None
        if self.card.request is None or self._zoomed not in ("", "card"):
            self.on_finished(Finished("No request is on screen." + " Esc goes back to it." * bool(self.card.request)))
            return None
        return self.card.request

    def _write(self, request: Request, verdict: Verdict, verb: str) -> None:
        self.app.push_screen(
            prompts.reply(request, verdict, verb, self.line.merges.comments(request)),
            lambda text: None if text is None else self._decide([request], verdict, text),
        )

    def _decide(self, requests: list[Request], verdict: Verdict, text: str) -> None:
        """The decision is recorded here, so that leaving the room straight afterwards cannot lose it."""
        names = [request.id for request in requests]
        self.stopwatch.watch(None)
        if self._reporting(lambda: self.line.decide_all(names, verdict, text)):
            self.inbox.show([other for other in self.inbox.requests if other.id not in names])
            self._in_background(partial(self._await, names))
        self._show_selected()

    def _await(self, names: list[str]) -> None:
        for name in names:
            self._reporting(partial(self.line.outcome, name, self._leaving))

    def _visit(self, screen: Screen[None]) -> None:
        def back(_: None) -> None:
            self._away = False
            self._show_selected()

        self._away = True
        self.stopwatch.watch(None)
        self.app.push_screen(screen, back)

    def _record_view(self, request: Request, seconds: float) -> None:
        self._reporting(lambda: self.line.merges.viewed(request, seconds))

    def _load_diff(self, request: Request) -> None:
        self.post_message(DiffLoaded(request, self.line.merges.reading(request), self.line.merges.left_to_you(request)))

    def _in_background(self, task: Callable[[], str | None], *, refresh: bool = True) -> None:
        def work() -> None:
            self._reporting(task)
            if refresh:
                self._reporting(self._read)

        self.run_worker(work, thread=True)

    def _reporting(self, task: Callable[[], object]) -> bool:
        """Whatever goes wrong becomes a toast, and so does any text that the task returns."""
        try:
            said = task()
        except Exception as error:
            self.post_message(Finished(str(error), failed=True))
            return False
        if isinstance(said, str):
            self.post_message(Finished(said))
        return True

    def _read(self) -> None:
        with self._reading:
            self.post_message(Refreshed(snapshot.take(self.line)))

    def _follow(self) -> None:
        self._reporting(self._read)
        for _ in self.line.changes(self._leaving):
            self._reporting(self._read)


def _reading_labels(reading: Reading) -> dict[str, str]:
    """With the card on the whole screen, the footer has the keys for reading."""
    labels = {"]": "hunk", "c": "comment", "escape": "back", **dict.fromkeys("dnp56", "")}
    return labels | {"v": "whole" * bool(reading.since), "z": "unfold" * any(one.folded for one in reading.passages)}
