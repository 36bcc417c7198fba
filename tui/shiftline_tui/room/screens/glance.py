"""The foot of the home screen: the board, the agents and the bus at a glance."""

import time
from collections import defaultdict
from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.containers import Container, Vertical

from shiftline import FINISHED, LANES, Board, Card, Lane, Run
from shiftline_tui.render.status import next_work, workers_row
from shiftline_tui.render.text import bus_row, duration, row
from shiftline_tui.room.open_product import OpenProduct, Step
from shiftline_tui.room.screens.lanes import ticket_row
from shiftline_tui.room.widgets.pager import Pager

_MIN_LANE_WIDTH = 22
# Where the lanes do not all fit, these get a column first.
_BY_INTEREST = (Lane.BUILDING, Lane.BLOCKED, Lane.REVIEW, Lane.READY, Lane.IDEA, Lane.DONE, Lane.BACKLOG)


class Glance(Vertical):
    """A line for each of the three, or in a larger terminal a pane for each, with the lanes' tickets."""

    def __init__(self) -> None:
        self._board, self._agents, self._bus = panes = [Pager(name) for name in ("board", "agents", "bus")]
        for pane in panes:
            pane.can_focus = False
        super().__init__(self._board, Container(self._agents, self._bus, id="activity"), id="glance")
        # How many tickets of each lane are shown. With 0, each part is one line.
        self._rows = 0

    def fit(self, rows: int) -> None:
        self._rows = rows
        self.set_class(bool(rows), "roomy")
        self._board.styles.height = rows + 3 if rows else 1

    def show(self, product: OpenProduct) -> None:
        self._show_board(product.snapshot.board)
        self.show_runs(product)
        latest = [bus_row(line) for line in product.snapshot.bus[-3 if self._rows else -1 :]]
        self._show(self._bus, "Bus", latest or [row(("Each move of a ticket adds a line here.", "dim"))])

    def show_runs(self, product: OpenProduct) -> None:
        snapshot = product.snapshot
        rows = [*map(_step_row, snapshot.in_progress), *map(_run_row, snapshot.runs)]
        if product.workers and snapshot.status.workers_queue:
            rows.insert(0, row() + workers_row(product.workers))
        idle = "no run" + (next_work(snapshot.status) if snapshot.status.on_duty else "")
        self._show(self._agents, "Agents", rows or [row((idle, "dim"))])

    def _show(self, pane: Pager, title: str, rows: Sequence[Text]) -> None:
        """Show as many rows as fit, and how many there are if that is not all."""
        more = f"1 of {len(rows)}: " if rows[1:] else ""
        pane.set_title(f"{title} {len(rows)}" if rows[3:] else title)
        pane.show(Group(*rows) if self._rows else row((f" {title:<7}", "bold"), (more, "dim")) + rows[0])

    def _show_board(self, board: Board | None) -> None:
        if board is None:
            self._show(self._board, "Board", [row(("reading…", "dim"))])
            return
        cards: dict[str | None, list[Card]] = defaultdict(list)
        for card in board.cards:
            cards[card.lane].append(card)
        problems = sum(1 for card in board.cards if card.problem)
        counts = row(
            (f"! {problems} to fix  " if problems else "", "red"),
            *(f"{lane} {len(cards[lane])}  " for lane in LANES if cards[lane]),
        )
        filled = [lane for lane in _BY_INTEREST if cards[lane]]
        lanes = filled[: max(self.app.size.width // _MIN_LANE_WIDTH, 1)]
        if not (self._rows and lanes):
            self._show(self._board, "Board", [counts or row(("no ticket yet", "dim"))])
            return
        table = Table(box=None, expand=True, pad_edge=False, header_style="bold")
        columns = []
        for lane in sorted(lanes, key=LANES.index):
            table.add_column(f"{lane} {len(cards[lane])}", ratio=1, no_wrap=True)
            ordered = cards[lane][::-1] if lane in FINISHED else sorted(cards[lane], key=lambda card: card.order)
            columns.append(Group(*(ticket_row(card, board) for card in ordered[: self._rows])))
        table.add_row(*columns)
        self._board.set_title(f"Board · {counts.plain.strip()}" if problems or lanes != filled else "Board")
        self._board.show(table)


def _step_row(step: Step) -> Text:
    elapsed = f"{duration(time.time() - step.since)} " if step.since else ""
    return row((f"{step.ticket} ", "bold"), (elapsed, "dim"), step.doing)


def _run_row(run: Run) -> Text:
    if run.state != "running":
        return row((f"{run.agent} {run.ticket} {run.doing}", "dim"))
    elapsed = duration(time.time() - run.since)
    return row((f"{run.agent} ", "cyan"), (f"{run.ticket} ", "bold"), (f"{elapsed} ", "dim"), run.activity)
