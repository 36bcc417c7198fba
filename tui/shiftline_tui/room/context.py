"""The Context screen: one run's cost a turn, and for each turn its blocks, compaction and cache miss."""

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from shiftline.context.accounts import Turn
from shiftline.ledger import Ledger
from shiftline_tui import ledger
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place


class ContextScreen(Place):
    places = ("Context",)
    AUTO_FOCUS = "#list"

    def __init__(self, run: str = "") -> None:
        super().__init__()
        self.turns = Menu[Turn]("list", ledger.turn_row, lambda turn: turn.turn, self._show_selected)
        self.turns.border_title = "turn, tokens, cached, fresh, cost"
        self.plot, self.detail = Pager("plot", "7 Context"), Pager("detail")
        self.plot.can_focus = False
        self._run = run
        self._shown: Ledger | None = None

    def body(self) -> ComposeResult:
        yield from (self.plot, Horizontal(self.turns, self.detail))

    def update(self) -> None:
        self._run = self._run or next((run.id for run in self.line.runs(1)), "")
        if name := self._run:
            self.load("ledger", lambda: self.line.context(name), self._show)
        else:
            self.plot.show(Text("No run yet. Each one's tokens, cache and cost are shown here.", "dim"))

    def why_not_left(self) -> str | None:
        return None if self._neighbour(-1) else "There is no older run."

    def why_not_right(self) -> str | None:
        return None if self._neighbour(1) else "There is no newer run."

    def do_left(self, step: int = -1) -> None:
        self._run = self._neighbour(step)
        self.update()

    def do_right(self) -> None:
        self.do_left(1)

    def why_not_next(self) -> str | None:
        return None if self._stops() else "This run has no compaction and no cache miss."

    why_not_previous = why_not_next

    def do_next(self, direction: int = 1) -> None:
        stops = self._stops()[::direction]
        self.turns.select(next((stop for stop in stops if (stop - self.turns.position) * direction > 0), stops[0]))

    def do_previous(self) -> None:
        self.do_next(-1)

    def _stops(self) -> list[int]:
        return [number for number, turn in enumerate(self.turns.items) if turn.miss or turn.compactions]

    def _neighbour(self, step: int) -> str:
        runs = self.line.runs(id=f"run-{int(self._run.removeprefix('run-')) + step}") if self._run else []
        return runs[0].id if runs else ""

    def _show(self, found: Ledger) -> None:
        if found != self._shown:
            follows = (
                not self._shown or self._shown.name != found.name or self.turns.position == len(self.turns.items) - 1
            )
            self._shown = found
            self.plot.show(ledger.overview(found, max(self.plot.room.height - 4, 2)))
            self.turns.show(found.turns, len(found.turns) if follows else None)

    def _show_selected(self) -> None:
        turn = self.turns.selected
        self.detail.show(Group(*ledger.turn_notes(turn), ledger.turn_blocks(turn)) if turn else None)
