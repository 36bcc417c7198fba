"""The Report screen: one period at a time, in plots and figures."""

from datetime import datetime
from functools import partial

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from shiftline.models.prices import dollars
from shiftline.report import Report
from shiftline_tui.figures import replay_card, report_card
from shiftline_tui.plots import Bars
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place
from shiftline_tui.text import duration, row, tabs

# Each period's start, and the step of its bars.
_PERIODS = {"Today": ("today", "hour"), "7 days": ("7d", "day"), "30 days": ("30d", "day"), "All": ("", "week")}


class ReportScreen(Place):
    places = ("Report",)
    AUTO_FOCUS = "#detail"

    def __init__(self) -> None:
        super().__init__()
        self.detail, self._period = Pager("detail", "6 Report"), "7 days"
        self._suspended: list[str] = []
        self._read: tuple[str, int] | None = None

    def body(self) -> ComposeResult:
        yield self.detail

    def notice(self) -> Text:
        return tabs(_PERIODS, self._period)

    def update(self) -> None:
        if self._read != (self._period, self.now.head):
            self._read = self._period, self.now.head
            self.load("report", partial(self._figures, self._period, self.app.size.height // 8), self._show)

    def do_left(self, step: int = -1) -> None:
        names = list(_PERIODS)
        self._period = names[(names.index(self._period) + step) % len(names)]
        self.update()

    def do_right(self) -> None:
        self.do_left(1)

    def why_not_resume_rule(self) -> str | None:
        return None if self._suspended else "No rule is suspended."

    def do_resume_rule(self) -> None:
        names, actions = self._suspended, self.room.actions

        def confirm(index: int) -> None:
            body, resume = Text("It merges by itself again."), partial(self.line.merges.resume_rule, names[index])
            actions.confirm(f"Resume `{names[index]}`?", body, lambda: f"Resumed `{resume()}`.")

        actions.choose("Resume", "Which rule?", list(map(row, names)), confirm) if names[1:] else confirm(0)

    def _figures(self, period: str, height: int) -> tuple[RenderableType, list[str]]:
        (since, step), rules = _PERIODS[period], self.line.merges.policy()
        parts = [_plots(self.line.report(since, by=step), step, height), report_card(self.line.report(since)[0])]
        spaced = (piece for part in (*parts, *map(replay_card, rules)) for piece in (part, Text()))
        return Group(*spaced), [one.rule.name for one in rules if one.suspended_by]

    def _show(self, figures: tuple[RenderableType, list[str]]) -> None:
        self.detail.show(figures[0])
        self._suspended = figures[1]


def _plots(reports: list[Report], step: str, height: int) -> Table:
    first, last = (
        f"{datetime.fromtimestamp(one.since):{'%H:%M' if step == 'hour' else '%d %b'}}"
        for one in (reports[0], reports[-1])
    )
    bars, each = partial(Bars, ends=(first, last), height=height), f"{'an' if step == 'hour' else 'a'} {step}"
    minutes = [one.operator_minutes or (None if one.decided else 0) for one in reports]
    grid = Table.grid(padding=(0, 3), expand=True)
    grid.add_column(ratio=1)
    grid.add_column(ratio=1)
    grid.add_row(
        bars(f"Merges {each}", [one.merges for one in reports], "{:.0f}".format),
        bars(f"Spend {each}", [one.spend_usd for one in reports], dollars),
    )
    grid.add_row(
        bars("Your minutes", minutes, lambda value: duration(value * 60)),
        bars("Cache share", [one.cache_share for one in reports], "{:.0%}".format),
    )
    return grid
