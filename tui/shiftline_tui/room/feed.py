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
    """`inbox` has first what frees the most work. `board` is None until a large one has been read."""

    head: int
    status: Status
    digest: Digest
    inbox: list[Request]
    runs: list[Run]
    bus: list[BusLine]
    board: Board | None = None
    frees: dict[str, int] = field(default_factory=dict)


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
            self._deliver(replace(now, board=board, frees=frees, inbox=inbox))
