"""The Plan screen: what will run tonight, and what will not."""

from rich.console import Group
from rich.text import Text

from shiftline import Held, Plan, Planned
from shiftline_tui.render.plan import held_row, planned_row, summary_lines, why_held
from shiftline_tui.render.text import plain
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager


class PlanScreen(BaseScreen):
    key_groups = ("Plan",)

    def __init__(self) -> None:
        super().__init__()
        self.tickets = Menu[Planned | Held]("list", self._row, lambda item: item.card.path, self._show_detail, "8 Plan")
        self.detail = Pager("detail")
        self.panes = [self.tickets, self.detail]
        self._plan: Plan | None = None

    @property
    def ticket_id(self) -> str:
        return (self.tickets.selected and self.tickets.selected.card.id) or ""

    def update_panes(self) -> None:
        self.load("plan", self.line.plan, self._show)

    def why_not_run_now(self) -> str | None:
        return None if self.tickets.selected else "No ticket is selected."

    why_not_edit = why_not_run_now

    def do_edit(self) -> None:
        assert self.tickets.selected
        self.actions.edit(self.tickets.selected.card.path)

    def _show(self, plan: Plan) -> None:
        self._plan = plan
        self.tickets.empty_text = f"Nothing is waiting to run. Press {self.key_for('new')} to add a ticket."
        self.tickets.show([*plan.runs, *plan.held])
        self._show_detail()

    def _row(self, item: Planned | Held) -> Text:
        assert self._plan
        return held_row(item) if isinstance(item, Held) else planned_row(self._plan.runs.index(item) + 1, item)

    def _show_detail(self) -> None:
        selected = self.tickets.selected
        lines = list(summary_lines(self._plan)) if self._plan else []
        if isinstance(selected, Held):
            lines = [plain(f"{selected.card.id} will not run: {why_held(selected)}.\n", "yellow"), *lines]
        self.detail.show(Group(*lines))
