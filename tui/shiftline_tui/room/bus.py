"""The Bus screen: every move and message, by ticket or agent, and posting."""

import re

from rich.text import Text
from textual.app import ComposeResult

from shiftline.errors import ShiftlineError
from shiftline.journal.events import LINE, OPERATOR
from shiftline.journal.views import BusLine
from shiftline.vault.agents import ROLES
from shiftline.vault.tickets import ticket_id
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place, matching
from shiftline_tui.text import bus_row, plain, row

_MOST_LINES = 2000
_TICKET = re.compile(r"(?i)T-?\d+")


class BusScreen(Place):
    places = ("Bus",)
    AUTO_FOCUS = "#list"

    def __init__(self) -> None:
        super().__init__()
        self.lines = Menu[BusLine]("list", bus_row, lambda line: line.seq, self._show_selected, "4 Bus")
        self.detail, self._filter = Pager("detail"), ""

    def body(self) -> ComposeResult:
        yield from (self.lines, self.detail)

    def update(self) -> None:
        self.load("bus", self._read, self._show)

    def notice(self) -> Text:
        return row((f" /{self._filter}" * bool(self._filter), "cyan"))

    def do_filter(self) -> None:
        self.room.actions.ask(
            "Filter the bus", "A ticket, an agent, words, or several of these.", self._narrow, self._filter
        )

    def do_back(self) -> None:
        self._narrow("") if self._filter and not self.zoomed else super().do_back()

    def why_not_copy(self) -> str | None:
        return None if self.lines.selected else "No line is selected."

    def do_copy(self) -> str | None:
        return self.room.actions.copy(self.lines.selected.text) if self.lines.selected else None

    def do_message(self) -> None:
        def post(typed: str) -> None:
            name, _, text = typed.partition(" ")
            if typed and not _TICKET.fullmatch(name):
                raise ShiftlineError(f"Not sent. Begin with the ticket, as in: T-12 {typed}")
            self.room.act(lambda: typed and self.line.post(name, text) and "Sent.")

        ticket = self.lines.selected and self.lines.selected.ticket
        self.room.actions.ask(
            "Post", "The ticket, and then your message to its agents.", post, f"{ticket} " if ticket else ""
        )

    def _narrow(self, text: str) -> None:
        self._filter = text
        self.lines.show([])
        self.update()

    def _read(self) -> list[BusLine]:
        """A ticket or an agent is looked for in the whole journal, and words in the latest lines."""
        words = [] if self._filter.startswith("!") else self._filter.lower().split()
        ticket = next((word for word in words if _TICKET.fullmatch(word)), None)
        agent = next((word for word in words if word in (*ROLES, LINE, OPERATOR)), None)
        rest = " ".join(word for word in words if word not in (ticket, agent)) if words else self._filter
        lines = self.line.bus(ticket and ticket_id(ticket), _MOST_LINES, agent)
        return [one for one in lines if matching(rest, f"{one.sender} {one.ticket} {one.text}")]

    def _show(self, lines: list[BusLine]) -> None:
        self.lines.empty = "Nothing matches." if self._filter else "Each move of a ticket makes a line here."
        follows = self.lines.position >= len(self.lines.items) - 1
        self.lines.show(lines, len(lines) if follows else None)

    def _show_selected(self) -> None:
        self.detail.show(plain(self.lines.selected.text) if self.lines.selected else None)
