"""The Report screen: one period at a time."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline_tui.figures import replay_card, report_card, report_table
from shiftline_tui.room import keys
from shiftline_tui.room.pager import Pager
from shiftline_tui.text import plain

# Each period's start, and the step of its rows.
_PERIODS = {"Today": ("today", ""), "7 days": ("7d", "day"), "30 days": ("30d", "week"), "All": ("", "month")}


@dataclass
class Figured(Message):
    period: str
    shown: RenderableType


class ReportScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *keys.bindings(keys.REPORT_KEYS),
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
        Binding("6,q", "dismiss", show=False),
    ]
    AUTO_FOCUS = "#figures"

    def __init__(self, line: Line) -> None:
        super().__init__()
        self.line, self.figures, self._period = line, Pager("6 Report", "figures"), "7 days"

    def compose(self) -> ComposeResult:
        yield Static(id="header")
        yield self.figures
        yield Static(keys.footer(False, {}, keys.REPORT_KEYS), id="footer")

    def on_mount(self) -> None:
        self.action_turn(0)

    def on_figured(self, message: Figured) -> None:
        if message.period == self._period:
            self.figures.show(message.shown)

    def action_turn(self, step: int) -> None:
        names = list(_PERIODS)
        self._period = names[(names.index(self._period) + step) % len(names)]
        tabs = (Text(f" {name} ", "bold reverse" if name == self._period else "dim") for name in names)
        self.query_one("#header", Static).update(Text(" ").join(tabs))
        self.run_worker(partial(self._figure, self._period), thread=True)

    def _figure(self, period: str) -> None:
        since, step = _PERIODS[period]
        try:
            parts = [report_card(self.line.report(since)[0])]
            parts += [report_table(self.line.report(since, by=step))] if step else []
            parts += map(replay_card, self.line.merges.policy())
        except ShiftlineError as error:
            parts = [plain(str(error), "red")]
        self.post_message(Figured(period, Group(*(piece for part in parts for piece in (part, Text())))))
