"""The Context screen: one run's cost per turn, and each turn's blocks, compactions and cache miss."""

from rich.console import Group
from rich.text import Text
from textual.containers import Horizontal

from shiftline import Ledger, Turn
from shiftline_tui.render.context import overview, turn_blocks, turn_notes, turn_row
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager


class ContextScreen(BaseScreen):
    key_groups = ("Context",)

    def __init__(self, run: str = "") -> None:
        super().__init__()
        self.turns = Menu[Turn]("list", turn_row, lambda turn: turn.turn, self._show_selected)
        self.turns.border_title = "turn, tokens, cached, fresh, cost"
        self.plot = Pager("plot", "7 Context")
        self.detail = Pager("detail")
        self.plot.can_focus = False
        self.panes = [self.plot, Horizontal(self.turns, self.detail)]
        self._run = run
        self._shown: Ledger | None = None

    def update_panes(self) -> None:
        self._run = self._run or next((run.id for run in self.line.runs(1)), "")
        if name := self._run:
            self.load("ledger", lambda: self.line.context(name), self._show)
        else:
            self.plot.show(Text("No run yet. Each run's tokens, cache and cost are shown here.", "dim"))

    def why_not_left(self) -> str | None:
        return None if self._adjacent_run(-1) else "There is no older run."

    def why_not_right(self) -> str | None:
        return None if self._adjacent_run(1) else "There is no newer run."

    def do_right(self, step: int = 1) -> None:
        self._run = self._adjacent_run(step)
        self.update_panes()

    def why_not_next(self) -> str | None:
        return None if self._jump_targets() else "This run has no compaction and no cache miss."

    def do_next(self, direction: int = 1) -> None:
        targets = self._jump_targets()[::direction]
        ahead = (target for target in targets if (target - self.turns.position) * direction > 0)
        self.turns.select(next(ahead, targets[0]))

    def _jump_targets(self) -> list[int]:
        return [number for number, turn in enumerate(self.turns.items) if turn.miss or turn.compactions]

    def _adjacent_run(self, step: int) -> str:
        runs = self.line.runs(id=f"run-{int(self._run.removeprefix('run-')) + step}") if self._run else []
        return runs[0].id if runs else ""

    def _show(self, ledger: Ledger) -> None:
        if ledger == self._shown:
            return
        same_run = self._shown is not None and self._shown.name == ledger.name
        select_last = not same_run or self.turns.position == len(self.turns.items) - 1
        self._shown = ledger
        self.plot.show(overview(ledger, max(self.plot.view_size.height - 4, 2)))
        self.turns.show(ledger.turns, len(ledger.turns) if select_last else None)

    def _show_selected(self) -> None:
        turn = self.turns.selected
        self.detail.show(Group(*turn_notes(turn), turn_blocks(turn)) if turn else None)
