"""The four panes of the home screen, and the card beside them."""

import time
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from shiftline.journal.views import Request, Run
from shiftline_tui.card import KIND_STYLES
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.snapshot import Snapshot
from shiftline_tui.text import bus_row, duration, row


class Inbox(Menu):
    def __init__(self) -> None:
        super().__init__(id="inbox")
        self.border_title = "1 Inbox"
        self.requests: list[Request] = []
        self._marks: list[str] = []

    @property
    def selected(self) -> Request | None:
        return None if self.highlighted is None else self.requests[self.highlighted]

    def show(self, requests: list[Request]) -> None:
        """The selection stays on its request, whatever arrives. When that one goes, the next takes its place."""
        if requests == self.requests:
            return
        before, position = self.selected, self.highlighted or 0
        self.requests = requests
        names = [request.id for request in requests]
        position = names.index(before.id) if before and before.id in names else position
        self._draw(position)

    @property
    def marked(self) -> list[Request]:
        """In the order in which they were marked. One that has left the inbox loses its mark."""
        waiting = {request.id: request for request in self.requests}
        return [waiting[name] for name in self._marks if name in waiting]

    def mark(self, request: Request) -> None:
        """Mark or unmark it, and go on to the next."""
        self._marks.remove(request.id) if request.id in self._marks else self._marks.append(request.id)
        self._draw((self.highlighted or 0) + 1)

    def _draw(self, position: int) -> None:
        self._marks = [request.id for request in self.marked]
        self.border_subtitle = f"{len(self._marks)} marked" * bool(self._marks)
        self.show_rows([_request_row(one, one.id in self._marks) for one in self.requests], position)


class Board(Pager):
    def __init__(self) -> None:
        super().__init__("2 Board", "board")

    def show_board(self, now: Snapshot) -> None:
        """Two rows of counts, which is all that the home screen has room for, and then the tickets."""
        counts = Counter(card.lane for card in now.cards)
        problems = sum(bool(card.problem) for card in now.cards)
        rows = [
            row(*((f"{lane} {counts[lane]}  ", "" if counts[lane] else "dim") for lane in lanes))
            for lanes in (("idea", "ready", "building"), ("review", "blocked", "done"))
        ]
        self.border_subtitle = (
            f"! {problems} to mend" if problems else f"backlog {counts['backlog']}" * bool(counts["backlog"])
        )
        for lane in (None, "blocked", "review", "building", "ready", "idea", "backlog", "done", "dropped"):
            if counts[lane]:
                rows += [Text(), row((lane or "unreadable", "bold cyan"))]
            for one in (one for one in now.cards if one.lane == lane):
                rows.append(row((f"{one.id or '-':<7}", "bold"), one.title))
                if reason := one.problem or now.reasons.get(one.id or ""):
                    rows.append(row((f"       {reason}", "red" if one.problem else "dim")))
        self.show(rows=rows)


class Agents(Pager):
    def __init__(self) -> None:
        super().__init__("3 Agents", "agents")

    def show_runs(self, runs: Sequence[Run]) -> None:
        self.show(rows=[run_row(run) for run in runs] or [row(("no run", "dim"))])


class Bus(Pager):
    follows_end = True

    def __init__(self) -> None:
        super().__init__("4 Bus", "bus")

    def show_bus(self, now: Snapshot) -> None:
        self.show(
            rows=[bus_row(line) for line in now.bus] or [row(("Each move of a ticket makes a line here.", "dim"))]
        )


def _request_row(request: Request, marked: bool) -> Text:
    asks = request.asks
    mark = "! " if (asks.evidence and asks.evidence.unexpected) or request.result else ""
    ticket = f"{request.ticket} " if request.ticket else ""
    return row(
        ("● " * marked, "cyan"),
        (f"{asks.kind:<5} ", KIND_STYLES.get(asks.kind, "yellow")),
        (ticket, "bold"),
        (mark, "yellow"),
        asks.title,
    )


def run_row(run: Run) -> Text:
    if run.state != "running":
        return row((f"{run.agent} {run.ticket} {run.doing}", "dim"))
    return row(
        (f"{run.agent} ", "cyan"),
        (f"{run.ticket} ", "bold"),
        (f"{duration(time.time() - run.since)} ", "dim"),
        run.doing,
    )
