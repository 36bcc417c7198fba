"""The Bus screen: every move and message, which can be filtered by ticket or agent."""

import re

from shiftline import LINE, OPERATOR, ROLES, BusLine, ShiftlineError, ticket_id
from shiftline_tui.render.text import bus_row, plain
from shiftline_tui.room.screens.filtering import FilteredScreen, matches_filter
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager

_MAX_LINES = 2000
_TICKET = re.compile(r"(?i)T-?\d+")


class BusScreen(FilteredScreen):
    key_groups = ("Bus",)
    filter_title = "Filter the bus"
    filter_hint = "A ticket, an agent, words, or several of these."

    def __init__(self) -> None:
        super().__init__()
        self.lines = Menu[BusLine]("list", bus_row, lambda line: line.seq, self._show_selected, "4 Bus")
        self.detail = Pager("detail")
        self.panes = [self.lines, self.detail]

    def update_panes(self) -> None:
        self.load("bus", self._read, self._show)

    def why_not_copy(self) -> str | None:
        return None if self.lines.selected else "No line is selected."

    def do_copy(self) -> str | None:
        return self.actions.copy(self.lines.selected.text) if self.lines.selected else None

    def do_message(self) -> None:
        def post(typed: str) -> None:
            if not typed:
                return
            name, _, text = typed.partition(" ")
            if not _TICKET.fullmatch(name):
                raise ShiftlineError(f"Not sent. Begin with the ticket, as in: T-12 {typed}")
            self.actions.post(name, text)

        selected = self.lines.selected
        initial = f"{selected.ticket} " if selected and selected.ticket else ""
        self.actions.ask("Post", "Type the ticket, and then your message to its agents.", post, initial)

    def set_filter(self, text: str) -> None:
        self._filter = text
        self.lines.show([])
        self.update_panes()

    def _read(self) -> list[BusLine]:
        """The matching lines. A ticket or agent is looked up in the whole journal, other words in recent lines."""
        words = [] if self._filter.startswith("!") else self._filter.lower().split()
        ticket = next((word for word in words if _TICKET.fullmatch(word)), None)
        agent = next((word for word in words if word in (*ROLES, LINE, OPERATOR)), None)
        rest = " ".join(word for word in words if word not in (ticket, agent)) if words else self._filter
        lines = self.line.bus(ticket and ticket_id(ticket), _MAX_LINES, agent)
        return [
            bus_line
            for bus_line in lines
            if matches_filter(rest, f"{bus_line.sender} {bus_line.name} {bus_line.ticket} {bus_line.text}")
        ]

    def _show(self, lines: list[BusLine]) -> None:
        self.lines.empty_text = "Nothing matches." if self._filter else "Each move of a ticket adds a line here."
        at_end = self.lines.position >= len(self.lines.items) - 1
        self.lines.show(lines, len(lines) if at_end else None)

    def _show_selected(self) -> None:
        self.detail.show(plain(self.lines.selected.text) if self.lines.selected else None)
