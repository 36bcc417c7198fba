"""The actions that work on every screen, and the ticket actions that several screens share.

The dialogs are imported when one is first shown, so that the room starts quickly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.screen import Screen

from shiftline import Card, Lane, Line, Run, ShiftlineError, count, first_few, label, listed_vaults, open_products
from shiftline_tui.render.status import summary, total_summary
from shiftline_tui.render.text import plain
from shiftline_tui.room import programs, terminal
from shiftline_tui.room.base import BaseRoom
from shiftline_tui.room.open_product import OpenProduct

T = TypeVar("T")
READ_ONLY = "This room is read-only."
_LISTED_IDEAS = 10


@dataclass(frozen=True)
class SharedActions:
    """The shared actions, bound to the product and the ticket that were selected when a key was pressed."""

    room: BaseRoom
    product: OpenProduct
    ticket: str = ""

    @property
    def line(self) -> Line:
        return self.product.line

    def change(self, task: Callable[[], object]) -> None:
        self.room.change_in_background(task, self.product)

    def titled(self, title: str) -> str:
        return f"{self.product.name} · {title}"

    def show_text(self, title: str, body: RenderableType) -> None:
        from shiftline_tui.room.widgets.dialogs import TextDialog

        self.room.push_screen(TextDialog(title, body))

    def ask_yes(self, title: str, body: RenderableType, then: Callable[[], object]) -> None:
        from shiftline_tui.room.widgets.dialogs import ConfirmDialog

        self.open_dialog(ConfirmDialog(self.titled(title), body), lambda _: then())

    def confirm(self, title: str, body: RenderableType, task: Callable[[], object]) -> None:
        """Ask for a yes, and then run the task in the background."""
        self.ask_yes(title, body, partial(self.change, task))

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
        self.open_dialog(dialog, lambda typed: then(typed.strip()))

    def choose(self, title: str, question: str, options: list[Text], then: Callable[[int], object]) -> None:
        """Call `then` with the index of an option. The operator is asked only if there are several."""
        if len(options) == 1:
            then(0)
        else:
            self.show_menu(self.titled(title), plain(question), options, then)

    def show_menu(
        self, title: str, question: Text, options: list[Text], then: Callable[[int], object], start: int = 0
    ) -> None:
        from shiftline_tui.room.widgets.dialogs import ChoiceDialog

        self.open_dialog(ChoiceDialog(title, question, options, start), then)

    def do_new(self, lane: str = Lane.IDEA) -> None:
        from shiftline_tui.room.widgets.ticket_form import Filled, TicketForm

        added: list[Card] = []

        def add(filled: Filled) -> str:
            cards = self.line.add_list(filled.title, chain=filled.chain, lane=filled.lane, **filled.fields)
            added.extend(cards)
            self.product.edits.added(cards)
            self.change(partial(self._plan_now, cards) if filled.plan else lambda: None)
            return added_text(cards)

        heading = self.titled("New ticket")
        form = TicketForm(
            heading,
            add,
            Filled(lane=lane),
            self.room.toast,
            newest=lambda: added[-1].id or "",
            decisions=self.decisions,
        )
        self.room.push_screen(form)

    @property
    def decisions(self) -> dict[str, str]:
        """The titles of the decisions that a ticket can be put under, by id."""
        current = (branch.decision for branch in self.line.memory.decisions() if not branch.decision.over)
        return {label(one): f"({one.state}) " * (one.state not in ("", "accepted")) + one.title for one in current}

    def do_decide(self, typed: str = "", error: str = "") -> None:
        def write(text: str) -> str | None:
            title, _, body = text.partition("\n")
            try:
                said = self.line.describe_decision(self.line.add_decision(title, body))
            except ShiftlineError as refusal:
                self.do_decide(text, str(refusal))
                return None
            self.change(lambda: None)
            return said

        hint = "Say what holds in the first line, and why in any further ones. Agents follow it from now on."
        self.ask("New decision", error or hint, write, typed or None)

    def why_not_plan_ideas(self) -> str | None:
        board = self.product.snapshot.board
        return None if board and any(card.lane == Lane.IDEA for card in board.cards) else "There is no idea to plan."

    def do_plan_ideas(self) -> str | None:
        if not (ideas := self.line.ideas()):
            return "The ideas are being planned already, or their notes need fixing."
        listed = [f"{card.id} {card.title}" for card in ideas[:_LISTED_IDEAS]]
        listed += [f"and {len(ideas) - _LISTED_IDEAS} more"] if ideas[_LISTED_IDEAS:] else []
        body = plain("\n".join([*listed, "", "That spends money now. Each is built once you have approved its spec."]))
        self.confirm(f"Plan {count(len(ideas), 'idea')} now?", body, partial(self._plan_now, ideas))
        return None

    def _plan_now(self, cards: Sequence[Card]) -> str:
        names = [card.id or "" for card in cards]
        self.line.plan_now(names)
        if self.product.snapshot.status.engine == "paused":
            return f"The line is paused, so {first_few(names)} will be planned when you resume it."
        return f"Planning {first_few(names)}. Questions and specs arrive in the inbox."

    def do_products(self) -> str | None:
        room = self.room
        if set(listed_vaults().values()) - {product.line.root for product in room.products}:
            room.take_products(open_products(*(product.line for product in room.products)))
            room.name_keys_in_reasons()
        if len(room.products) + len(room.unopened) == 1:
            return "This is your only product. `shiftline init` or `shiftline products add` adds another."
        products = [None, *room.products]
        options = [total_summary([product.snapshot.status for product in room.products])]
        options += [summary(product.snapshot.status, product.name, brief=True) for product in room.products]
        problems = "".join(f"{name} cannot be opened: {problem}\n" for name, problem in room.unopened.items())
        question = plain(problems, "yellow") + Text("Which do you want to see?")
        self.show_menu("Products", question, options, lambda index: room.switch_to(products[index]))
        return None

    def do_dismiss_summary(self) -> None:
        for product in self.room.shown_products:
            product.line.visit()
            product.since = product.line.last_visit()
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
        """Call `edit`. For a ticket in review, ask first, since an edit can withdraw its merge request."""
        if card.lane != Lane.REVIEW:
            edit()
            return
        body = plain(
            f"{card.title}\n\nIts change is finished. If you only add text, you are then asked whether the change "
            "still does. Any other edit of what it asks for sends it back to the developer, which costs money."
        )
        self.ask_yes(f"Edit {card.id}, which is in review?", body, edit)

    def post(self, ticket: str, text: str) -> None:
        self.change(lambda: "Sent." if self.line.post(ticket, text) else "Kept for its next run.")

    def do_message(self) -> None:
        run = self.live_run
        title = f"Message to the {run.agent} on {self.ticket}" if run else f"Message for {self.ticket}"
        body = "The agent reads it on its next turn, and so do the ticket's later runs."
        self.ask(title, body, partial(self.post, self.ticket))

    def do_stop_run(self) -> None:
        run = self.live_run
        title = f"Stop the {run.agent} on {self.ticket}?" if run else f"Stop the work on {self.ticket}?"
        body = Text(f"{self.ticket} goes to the backlog, and its work is kept.")
        name = run.id if run else self.ticket
        self.confirm(title, body, lambda: f"Stopped the run on {self.line.stop_run(name).ticket}.")

    def do_retry(self) -> None:
        body = Text("The ticket gets fresh attempts, and spends money again.")
        self.confirm(f"Try {self.ticket} again?", body, lambda: self.line.retry(self.ticket))

    def do_run_now(self) -> None:
        body = Text("It is taken to review at once, whatever the working hours say. That spends money.")
        self.confirm(f"Run {self.ticket} now?", body, lambda: self.line.run_now(self.ticket))

    def revert(self, title: str) -> None:
        """Ask for a reason and a yes, and then revert the ticket's last merge."""
        body = plain(f"{title}\n\nThe revert lands on the base if the checks pass without the change.")

        def confirm(why: str) -> None:
            self.confirm(f"Revert {self.ticket}?", body, lambda: self.line.revert(self.ticket, why))

        self.ask(f"Why revert {self.ticket}?", "It goes in the commit, and agents read it.", confirm, "")

    def do_take(self) -> None:
        def take_branch() -> str:
            checkout = self.line.merges.take(self.ticket)
            return f"{self.line.merges.branch(self.ticket)} is yours, in {checkout or 'the remote'}."

        body = Text("Agents stop working on it. Your commits are checked, and make a new request.")
        self.confirm(f"Take the branch of {self.ticket}?", body, take_branch)

    @property
    def live_run(self) -> Run | None:
        return next((run for run in self.product.snapshot.runs if run.ticket == self.ticket), None)

    def open_dialog(self, dialog: Screen[T | None], then: Callable[[T], object]) -> None:
        """Call `then` with the dialog's answer, unless it is cancelled."""

        def on_close(answer: T | None) -> None:
            if answer is not None:
                self.room.attempt(partial(then, answer))

        self.room.push_screen(dialog, on_close)


def added_text(cards: Sequence[Card]) -> str:
    names = cards[0].id if len(cards) == 1 else f"{cards[0].id} to {cards[-1].id}"
    return f"Added {names} to {cards[0].lane}."
