"""The home screen: the inbox with the selected request, and the board, the agents and the bus at a glance."""

import time
from collections import Counter

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from shiftline.journal.views import Run
from shiftline_tui.room.deciding import Deciding
from shiftline_tui.room.pager import Pager
from shiftline_tui.status import since_last_visit
from shiftline_tui.text import bus_row, duration, row

_LANES = (("idea", "ready", "building"), ("review", "blocked", "done"))
_WIDE = 110


class Home(Deciding):
    AUTO_FOCUS = "#inbox"

    def __init__(self) -> None:
        super().__init__()
        self.board, self.agents = Pager("board", "2 Board"), Pager("agents", "3 Agents")
        self.bus = Pager("bus", "4 Bus", follows_end=True)
        self.board.can_focus = self.agents.can_focus = self.bus.can_focus = False

    def body(self) -> ComposeResult:
        with Horizontal(id="middle"):
            yield Vertical(self.inbox, self.board, self.agents, id="side")
            yield self.detail
        yield self.bus

    def on_mount(self) -> None:
        self._ticker = self.set_interval(1, self._show_runs, pause=True)
        self.refreshed()

    def update(self) -> None:
        super().update()
        self._show_board()
        self._show_runs()
        hint = row(("Each move of a ticket makes a line here.", "dim"))
        self.bus.show(Group(*map(bus_row, self.now.bus[-self.app.size.height // 3 :])) if self.now.bus else hint)
        self._ticker.resume() if any(run.state == "running" for run in self.now.runs) else self._ticker.pause()

    def notice(self) -> Text:
        return Text(" ") + since_last_visit(self.now.digest, self.now.status.waiting)

    def labels(self) -> dict[str, str]:
        status, labels = self.now.status, super().labels()
        if self.zoomed:
            return labels
        engine = {"pause": "resume" if status.engine == "paused" else "pause"}
        engine = engine if status.on_duty or status.engine == "paused" else {"start": "start"}
        wide = {"edit": "edit", "filter": "filter", "palette": "actions"} if self.app.size.width >= _WIDE else {}
        return labels | engine | wide | {"new": "new", "memory": "memory", "report": "report"}

    def do_inbox(self) -> None:
        self.remove_class("zoomed")
        self.toggle_class("inbox-alone")
        self.set_focus(self.inbox)

    def do_back(self) -> None:
        self.remove_class("inbox-alone") if not self.zoomed else None
        super().do_back()

    def why_not_message(self) -> str | None:
        return None if self.now.runs else "No run is going."

    why_not_stop_run = why_not_message

    def do_message(self) -> None:
        self.room.actions.with_a_run("Message", self.room.actions.message)

    def do_stop_run(self) -> None:
        self.room.actions.with_a_run("Stop", self.room.actions.stop_run)

    def _show_board(self) -> None:
        cards = self.now.board.cards if self.now.board else []
        counts, problems = Counter(card.lane for card in cards), sum(bool(card.problem) for card in cards)
        rows = (
            row(*((f"{lane} {counts[lane]} ", "" if counts[lane] else "dim") for lane in lanes)) for lanes in _LANES
        )
        self.board.show(Group(*rows) if self.now.board else Text("reading…", "dim"))
        backlog = f"backlog {counts['backlog']}" * bool(counts["backlog"])
        self.board.border_subtitle = f"! {problems} to mend" if problems else backlog

    def _show_runs(self) -> None:
        rows = [*map(row, self.now.checking), *map(_run_row, self.now.runs)]
        self.agents.show(Group(*rows) if rows else Text("no run", "dim"))


def _run_row(run: Run) -> Text:
    if run.state != "running":
        return row((f"{run.agent} {run.ticket} {run.doing}", "dim"))
    since = duration(time.time() - run.since)
    return row((f"{run.agent} ", "cyan"), (f"{run.ticket} ", "bold"), (f"{since} ", "dim"), run.doing)
