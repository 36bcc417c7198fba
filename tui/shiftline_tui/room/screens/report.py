"""The Report screen: one period at a time, in plots and figures."""

from datetime import datetime
from functools import partial

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline import Report, dollars
from shiftline_tui.render.plots import Bars
from shiftline_tui.render.report import group_table, progress_card, replay_card, report_card
from shiftline_tui.render.text import duration, row
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.widgets.pager import Pager

# Each period's start, and the step of its bars.
_PERIODS = {"Today": ("today", "hour"), "7 days": ("7d", "day"), "30 days": ("30d", "day"), "All": ("", "week")}


class ReportScreen(BaseScreen):
    key_groups = ("Report",)
    tab_names = tuple(_PERIODS)
    AUTO_FOCUS = "#detail"

    def __init__(self) -> None:
        super().__init__()
        self.detail = Pager("detail")
        self.panes = [self.detail]
        self.tab = "7 days"
        self._suspended_rules: list[str] = []
        self._loaded_for: tuple[str, int] | None = None

    def update_panes(self) -> None:
        if self._loaded_for != (self.tab, self.snapshot.last_event):
            self._loaded_for = self.tab, self.snapshot.last_event
            self.load("report", partial(self._read_report, self.tab, self.app.size.height // 8), self._show)

    def why_not_resume_rule(self) -> str | None:
        return None if self._suspended_rules else "No rule is suspended."

    def do_resume_rule(self) -> None:
        names = self._suspended_rules

        def confirm(index: int) -> None:
            name = names[index]
            body = Text("The rule will merge changes without asking you again.")
            self.actions.confirm(f"Resume `{name}`?", body, lambda: f"Resumed `{self.line.merges.resume_rule(name)}`.")

        self.actions.choose("Resume", "Which rule?", list(map(row, names)), confirm)

    def _read_report(self, period: str, plot_height: int) -> tuple[RenderableType, list[str]]:
        """The page, and the names of the suspended rules."""
        since, step = _PERIODS[period]
        replays = self.line.merges.policy()
        plots = _plots(self.line.report(since, by=step), step, plot_height)
        page: list[RenderableType] = []
        figures = report_card(self.line.report(since)[0], with_rules=False)
        groups = self.line.report(since, by="model"), self.line.report(since, by="kind")
        tables = map(group_table, filter(None, groups))
        for part in (plots, figures, *tables, progress_card(self.line.merges.progress()), *map(replay_card, replays)):
            page += [part, Text()]
        return Group(*page), [replay.rule.name for replay in replays if replay.record.suspension]

    def _show(self, result: tuple[RenderableType, list[str]]) -> None:
        page, self._suspended_rules = result
        self.detail.show(page)


def _plots(reports: list[Report], step: str, height: int) -> Table:
    time_format = "%H:%M" if step == "hour" else "%d %b"
    first = datetime.fromtimestamp(reports[0].since).strftime(time_format)
    last = datetime.fromtimestamp(reports[-1].since).strftime(time_format)
    bars = partial(Bars, axis_labels=(first, last), height=height)
    # A period with decisions but no measured time is a gap, not a zero.
    minutes = [report.operator_minutes or (None if report.decided else 0) for report in reports]
    grid = Table.grid(padding=(0, 3), expand=True)
    grid.add_column(ratio=1)
    grid.add_column(ratio=1)
    grid.add_row(
        bars(f"Merges per {step}", [report.merges for report in reports], "{:.0f}".format),
        bars(f"Spend per {step}", [report.spend_usd for report in reports], dollars),
    )
    grid.add_row(
        bars("Your minutes", minutes, lambda value: duration(value * 60)),
        bars("Cache share", [report.cache_share for report in reports], "{:.0%}".format),
    )
    return grid
