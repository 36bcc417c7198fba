"""What every screen shows of the line, read away from the screen's thread whenever it may have changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shiftline.journal.views import BusLine, Request, Run
from shiftline.line import Line, Status
from shiftline.overview import Digest
from shiftline.vault.board import Board

_BUS_LINES = 50


@dataclass(frozen=True)
class Snapshot:
    """`inbox` has first what frees the most work. `board` is None until a large one has been read.

    `checking` are the tickets that code is busy with: being merged, or between two runs.
    """

    head: int
    status: Status
    digest: Digest
    inbox: list[Request]
    runs: list[Run]
    bus: list[BusLine]
    board: Board | None = None
    frees: dict[str, int] = field(default_factory=dict)
    checking: list[str] = field(default_factory=list)


class Feed:
    def __init__(self, line: Line, since: float, deliver: Callable[[Snapshot], object]) -> None:
        self._line, self._since, self._deliver = line, since, deliver
        self._reading = threading.Lock()

    def glance(self) -> Snapshot:
        """From the journal alone, which is quick at any size."""
        line, head, status = self._line, self._line.journal.head(), self._line.status()
        runs = (line.runs(state="running") if status.on_duty else []) + line.runs(state="suspended")
        return Snapshot(head, status, line.digest(self._since), line.inbox(), runs, line.bus(last=_BUS_LINES))

    def read(self) -> None:
        with self._reading:
            board, now = self._line.vault.board(), self.glance()
            frees = self._line.freed_by(now.inbox, board)
            inbox = sorted(now.inbox, key=lambda request: -frees[request.id])
            self._deliver(replace(now, board=board, frees=frees, inbox=inbox, checking=self._checking(now, board)))

    def _checking(self, now: Snapshot, board: Board) -> list[str]:
        decided = [f"{one.ticket or one.id} {one.verdict}, under way" for one in self._line.decided()]
        building = [card.id or "" for card in board.cards if card.lane == "building" and not card.problem]
        between = [name for name in building if name and all(run.ticket != name for run in now.runs)]
        if not (between and now.status.on_duty and not now.status.problem):
            return decided
        return decided + [f"{name} {why.removeprefix('it ')}" for name, why in self._line.why(between, board).items()]
