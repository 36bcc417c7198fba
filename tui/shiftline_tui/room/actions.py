"""The actions that work from every screen, and those on a ticket that several screens share."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from rich.console import RenderableType
from rich.text import Text

from shiftline.errors import ShiftlineError
from shiftline.journal.views import Run
from shiftline_tui.room import outside
from shiftline_tui.text import plain, row

if TYPE_CHECKING:
    from shiftline_tui.room.app import Room
    from shiftline_tui.room.dialogs import Dialog

T = TypeVar("T")


class Actions:
    def __init__(self, room: "Room") -> None:
        self.room, self.line = room, room.line
        for name in ("board", "agents", "bus", "memory", "report"):
            setattr(self, f"do_{name}", partial(room.open, name))

    def confirm(self, title: str, body: RenderableType, task: Callable[[], object]) -> None:
        from shiftline_tui.room.dialogs import Confirm

        self._show(Confirm(title, body), lambda _: self.room.act(task))

    def ask(self, title: str, body: str, then: Callable[[str], object], text: str | None = None) -> None:
        """With a `text` to begin from, the answer may be empty."""
        from shiftline_tui.room.dialogs import Write

        dialog = Write(title, plain(body), text or "", may_be_empty=text is not None)
        self._show(dialog, lambda typed: then(typed.strip()))

    def choose(
        self, title: str, question: str, options: list[Text], then: Callable[[int], object], first: int = 0
    ) -> None:
        from shiftline_tui.room.dialogs import Choose

        dialog = Choose(title, plain(question), options, first)
        self._show(dialog, then)

    def do_new(self, lane: str = "idea") -> None:
        def add(title: str) -> None:
            self.room.act(lambda: f"Added {self.line.add(title, lane=lane).id} to {lane}.")

        hint = "The planner writes the spec." if lane == "idea" else f"It goes to {lane}, where e edits it."
        self.ask("New ticket", f"Say what you want. {hint}", add)

    def do_pause(self) -> None:
        self.room.act(self.line.resume if self.room.now.status.engine == "paused" else self.line.pause)

    def why_not_start(self) -> str | None:
        return "The engine is already running." if self.room.now.status.on_duty else None

    def do_start(self) -> None:
        self.room.act(self.line.start)

    def why_not_stop(self) -> str | None:
        return None if self.room.now.status.on_duty else "The engine is not running."

    def do_stop(self) -> None:
        body = Text("Calls in flight end first. Its runs resume when it is next started.")
        self.confirm("Stop the engine?", body, lambda: self.line.stop() and "Stopped.")

    def do_boundary(self) -> None:
        changes = self.room.now.status.boundary_changes
        body = plain("\n".join(changes) or "Nothing has changed since you last looked.")
        if changes and not self.room.read_only:
            self.confirm("The boundary changed. Stop showing this?", body, lambda: self.line.acknowledge(changes))
        else:
            self.room.tell("The boundary", body)

    def do_inbox(self) -> None:
        self.room.go_home()
        self.room.home.do_inbox()

    def do_context(self) -> None:
        self.room.open("context")

    def do_theme(self) -> str:
        return f"The theme is {self.room.next_theme()}. `theme` under [room] keeps it."

    def do_quit(self) -> None:
        self.room.exit()

    def run_command(self, typed: str) -> None:
        if self.room.read_only:
            raise ShiftlineError("This room is read-only.")
        outside.command(self.room, self.line, typed)

    def copy(self, text: str) -> str:
        outside.copy(self.room, text)
        return f"Copied: {text[:60]}"

    def edit(self, path: str) -> None:
        outside.edit(self.room, self.line.vault.root / path)
        self.room.act(lambda: None)

    def message(self, ticket: str) -> None:
        def send(text: str) -> None:
            self.room.act(lambda: "Sent." if self.line.post(ticket, text) else "Kept for its next run.")

        run = self.run_on(ticket)
        title = f"Message to the {run.agent} on {ticket}" if run else f"Message for {ticket}"
        self.ask(title, "It is read on the next turn, and by the ticket's later runs.", send)

    def stop_run(self, ticket: str) -> None:
        run, body = self.run_on(ticket), Text(f"{ticket} goes to the backlog, and its work is kept.")
        title, name = (f"Stop the {run.agent} on {ticket}?", run.id) if run else (f"Stop the work on {ticket}?", ticket)
        self.confirm(title, body, lambda: f"Stopped the run on {self.line.stop_run(name).ticket}.")

    def retry(self, ticket: str) -> None:
        self.confirm(
            f"Try {ticket} again?", Text("It gets fresh attempts, and spends again."), lambda: self.line.retry(ticket)
        )

    def take(self, ticket: str) -> None:
        def hand_over() -> str:
            return f"shiftline/{ticket} is yours, in {self.line.merges.take(ticket) or 'the remote'}."

        body = Text("No agent works on it then. Your commits are checked, and make a new request.")
        self.confirm(f"Take the branch of {ticket}?", body, hand_over)

    def run_on(self, ticket: str | None) -> Run | None:
        return next((run for run in self.room.now.runs if run.ticket == ticket), None)

    def with_a_run(self, verb: str, then: Callable[[str], None]) -> None:
        runs = self.room.now.runs
        if len(runs) == 1:
            return then(runs[0].ticket)
        options = [row(f"{run.agent} {run.ticket} ", (run.doing, "dim")) for run in runs]
        return self.choose(verb, "Which run?", options, lambda index: then(runs[index].ticket))

    def _show(self, dialog: "Dialog[T]", then: Callable[[T], object]) -> None:
        def closed(answer: T | None) -> None:
            if answer is not None:
                self.room.reporting(partial(then, answer))

        self.room.push_screen(dialog, closed)
