"""The actions that work on every screen, and the ticket actions that several screens share.

The dialogs are imported when one is first shown, so that the room starts quickly.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.screen import Screen

from shiftline import Card, Lane, Request, Run, ShiftlineError, listed_vaults, open_products
from shiftline_tui.render.status import summary, total_summary
from shiftline_tui.render.text import plain, row
from shiftline_tui.room import programs, terminal
from shiftline_tui.room.base import BaseRoom
from shiftline_tui.room.open_product import OpenProduct

T = TypeVar("T")
READ_ONLY = "This room is read-only."


class SharedActions:
    """Each key press gets an instance, which acts on the product that was selected at that moment."""

    def __init__(self, room: BaseRoom, product: OpenProduct | None = None) -> None:
        self.room = room
        self.product = product or room.product
        self.line = self.product.line

    def change(self, task: Callable[[], object]) -> None:
        self.room.change_in_background(task, self.product)

    def titled(self, title: str) -> str:
        return f"{self.product.name} · {title}"

    def show_text(self, title: str, body: RenderableType) -> None:
        from shiftline_tui.room.widgets.dialogs import TextDialog

        self.room.push_screen(TextDialog(title, body))

    def confirm(self, title: str, body: RenderableType, task: Callable[[], object]) -> None:
        """Ask for a yes, and then run the task in the background."""
        from shiftline_tui.room.widgets.dialogs import ConfirmDialog

        self._open_dialog(ConfirmDialog(self.titled(title), body), lambda _: self.change(task))

    def ask(
        self,
        title: str,
        body: str,
        then: Callable[[str], object],
        initial: str | None = None,
        *,
        one_line: bool = False,
    ) -> None:
        """Ask for a text. The answer may be empty only if `initial` is given."""
        from shiftline_tui.room.widgets.dialogs import InputDialog

        dialog = InputDialog(
            self.titled(title), plain(body), initial or "", may_be_empty=initial is not None, one_line=one_line
        )
        self._open_dialog(dialog, lambda typed: then(typed.strip()))

    def choose(
        self, title: str, question: str, options: list[Text], then: Callable[[int], object], start: int = 0
    ) -> None:
        from shiftline_tui.room.widgets.dialogs import ChoiceDialog

        self._open_dialog(ChoiceDialog(self.titled(title), plain(question), options, start), then)

    def do_new(self, lane: str = Lane.IDEA) -> None:
        from shiftline_tui.room.widgets.ticket_form import Filled, TicketForm

        added: list[Card] = []

        def add(filled: Filled) -> str:
            cards = self.line.add_list(filled.title, chain=filled.chain, lane=filled.lane, **filled.fields)
            added.extend(cards)
            self.product.edits.added(cards)
            self.change(lambda: None)
            return added_text(cards)

        heading = self.titled("New ticket")
        form = TicketForm(heading, add, Filled(lane=lane), self.room.toast, newest=lambda: added[-1].id or "")
        self.room.push_screen(form)

    def do_products(self) -> str | None:
        room = self.room
        if set(listed_vaults().values()) - {product.line.root for product in room.products}:
            room.take_products(open_products(*(product.line for product in room.products)))
        if len(room.products) + len(room.unopened) == 1:
            return "This is your only product. `shiftline init` or `shiftline products add` adds another."
        from shiftline_tui.room.widgets.dialogs import ChoiceDialog

        products = [None, *room.products]
        options = [total_summary([product.snapshot.status for product in room.products])]
        options += [summary(product.snapshot.status, product.name, brief=True) for product in room.products]
        problems = "".join(f"{name} cannot be opened: {problem}\n" for name, problem in room.unopened.items())
        dialog = ChoiceDialog("Products", plain(problems, "yellow") + Text("Which do you want to see?"), options)
        self._open_dialog(dialog, lambda index: room.switch_to(products[index]))
        return None

    def do_dismiss_summary(self) -> None:
        for product in self.room.shown_products:
            product.line.visit()
            product.reader.since = product.line.last_visit()
            self.room.change_in_background(lambda: None, product)

    def do_pause(self) -> None:
        is_paused = self.product.snapshot.status.engine == "paused"
        self.change(self.line.resume if is_paused else self.line.pause)

    def why_not_start(self) -> str | None:
        return "The engine is already running." if self.product.snapshot.status.on_duty else None

    def do_start(self) -> None:
        self.change(self.line.start)

    def why_not_stop(self) -> str | None:
        return None if self.product.snapshot.status.on_duty else "The engine is not running."

    def do_stop(self) -> None:
        body = Text("Model calls are cut off. Runs resume when the engine is next started.")
        self.confirm("Stop the engine?", body, lambda: "Stopped." if self.line.stop() else None)

    def do_boundary(self) -> None:
        changes = self.product.snapshot.status.boundary_changes
        body = plain("\n".join(changes) or "Nothing has changed since you last looked.")
        if changes and not self.room.read_only:
            self.confirm("The boundary changed. Stop showing this?", body, lambda: self.line.acknowledge(changes))
        else:
            self.show_text("The boundary", body)

    def do_inbox(self) -> None:
        self.room.toggle_inbox()

    def do_board(self) -> None:
        self.room.open_screen("board")

    def do_agents(self) -> None:
        self.room.open_screen("agents")

    def do_bus(self) -> None:
        self.room.open_screen("bus")

    def do_memory(self) -> None:
        self.room.open_screen("memory")

    def do_report(self) -> None:
        self.room.open_screen("report")

    def do_context(self) -> None:
        self.room.open_screen("context")

    def do_plan(self) -> None:
        self.room.open_screen("plan")

    def do_history(self) -> None:
        self.room.open_screen("history")

    def do_theme(self) -> str:
        return f"The theme is {self.room.next_theme()}. To keep it, set `theme` under [room]."

    def do_quit(self) -> None:
        self.room.exit()

    def run_command(self, typed: str) -> None:
        if self.room.read_only:
            raise ShiftlineError(READ_ONLY)
        programs.run_command(self.room, self.line, typed)

    def copy(self, text: str) -> str:
        terminal.copy(self.room, text)
        return f"Copied: {text[:60]}"

    def edit(self, path: str) -> None:
        programs.open_editor(self.room, self.line.root / path)
        self.change(lambda: None)

    def edit_ticket(self, card: Card, edit: Callable[[], object]) -> None:
        """An edit can withdraw a merge request, so the operator is asked first."""
        from shiftline_tui.room.widgets.dialogs import ConfirmDialog

        if card.lane != Lane.REVIEW:
            edit()
            return
        body = plain(
            f"{card.title}\n\nIts change is finished. If you only add text, you are then asked whether the change "
            "still does. Any other edit of what it asks for sends it back to the developer, which costs money."
        )
        self._open_dialog(ConfirmDialog(self.titled(f"Edit {card.id}, which is in review?"), body), lambda _: edit())

    def post(self, ticket: str, text: str) -> None:
        self.change(lambda: "Sent." if self.line.post(ticket, text) else "Kept for its next run.")

    def message(self, ticket: str) -> None:
        run = self.live_run(ticket)
        title = f"Message to the {run.agent} on {ticket}" if run else f"Message for {ticket}"
        body = "The agent reads it on its next turn, and so do the ticket's later runs."
        self.ask(title, body, partial(self.post, ticket))

    def stop_run(self, ticket: str) -> None:
        run = self.live_run(ticket)
        title = f"Stop the {run.agent} on {ticket}?" if run else f"Stop the work on {ticket}?"
        body = Text(f"{ticket} goes to the backlog, and its work is kept.")
        name = run.id if run else ticket
        self.confirm(title, body, lambda: f"Stopped the run on {self.line.stop_run(name).ticket}.")

    def retry(self, ticket: str) -> None:
        body = Text("The ticket gets fresh attempts, and spends money again.")
        self.confirm(f"Try {ticket} again?", body, lambda: self.line.retry(ticket))

    def run_now(self, ticket: str) -> None:
        body = Text("It is taken to review at once, whatever the working hours say. That spends money.")
        self.confirm(f"Run {ticket} now?", body, lambda: self.line.run_now(ticket))

    def take(self, ticket: str) -> None:
        def take_branch() -> str:
            checkout = self.line.merges.take(ticket)
            return f"{self.line.merges.branch(ticket)} is yours, in {checkout or 'the remote'}."

        body = Text("Agents stop working on it. Your commits are checked, and make a new request.")
        self.confirm(f"Take the branch of {ticket}?", body, take_branch)

    def shell(self, request: Request) -> None:
        """Open a shell on a copy of a change, and then offer to keep what was edited there."""
        from shiftline_tui.room.widgets.dialogs import ConfirmDialog

        merges = self.line.merges
        if not (copy := programs.open_shell(self.room, self.line, request)):
            return
        stays = f"Your work stays in {copy}, and is no part of {request.id}."
        paths = merges.edits_in(request, copy)
        if not (paths and request.merge):
            self.show_text(self.titled("Your work in the shell"), plain(stays))
            return

        # This runs on the UI thread, so that an approval straight afterwards cannot overtake it.
        def keep(_: bool) -> str:
            try:
                said = merges.keep_edits(request, copy)
            except ShiftlineError as error:
                raise ShiftlineError(f"{error} {stays}") from None
            self.change(lambda: None)
            if merges.has_side_work_in(request, copy):
                return f"{said} Your stash or other branch stays in {copy}."
            programs.remove_copy(copy)
            return said

        body = plain("\n".join(paths), "bold") + plain(
            f"\n\nYes: they become your commit, are checked, and replace {request.id} with a new request.\nNo: {stays}"
        )
        self._open_dialog(ConfirmDialog(self.titled(f"Add your edits to {request.ticket}?"), body), keep)

    def live_run(self, ticket: str | None) -> Run | None:
        return next((run for run in self.product.snapshot.runs if run.ticket == ticket), None)

    def choose_run(self, title: str, then: Callable[[str], None]) -> None:
        """Call `then` with the ticket of a live run. The operator is asked only if there are several."""
        runs = self.product.snapshot.runs
        if len(runs) == 1:
            then(runs[0].ticket)
            return
        options = [row(f"{run.agent} {run.ticket} ", (run.doing, "dim")) for run in runs]
        self.choose(title, "Which run?", options, lambda index: then(runs[index].ticket))

    def _open_dialog(self, dialog: Screen[T | None], then: Callable[[T], object]) -> None:
        def on_close(answer: T | None) -> None:
            if answer is not None:
                self.room.attempt(partial(then, answer))

        self.room.push_screen(dialog, on_close)


def added_text(cards: Sequence[Card]) -> str:
    names = cards[0].id if len(cards) == 1 else f"{cards[0].id} to {cards[-1].id}"
    return f"Added {names} to {cards[0].lane}."
