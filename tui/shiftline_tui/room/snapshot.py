"""The state of the line that every screen shows. A background thread reads it whenever it may have changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shiftline import Board, BusLine, Digest, Lane, Line, Request, Run, Status

_BUS_LINES = 50


@dataclass(frozen=True)
class Snapshot:
    """The line at one moment.

    `inbox` starts with the request that unblocks the most tickets. `board` is None until it has first been read.
    `in_progress` describes the work that no run is doing: merges under way, and tickets between two runs.
    """

    last_event: int
    status: Status
    digest: Digest
    inbox: list[Request]
    runs: list[Run]
    bus: list[BusLine]
    board: Board | None = None
    unblocks: dict[str, int] = field(default_factory=dict)
    in_progress: list[str] = field(default_factory=list)


class SnapshotReader:
    """`since` is when the digest starts. `deliver` is given each full snapshot, in the order they were read."""

    def __init__(self, line: Line, since: float, deliver: Callable[[Snapshot], object]) -> None:
        self._line = line
        self.since = since
        self._deliver = deliver
        self._lock = threading.Lock()

    def without_board(self) -> Snapshot:
        """The part that comes from the journal, which is quick to read at any size."""
        line = self._line
        last_event = last_event_number(line)
        status = line.status()
        runs = line.runs(state="running") if status.on_duty else []
        runs += line.runs(state="suspended")
        return Snapshot(last_event, status, line.digest(self.since), line.inbox(), runs, line.bus(last=_BUS_LINES))

    def read(self) -> None:
        with self._lock:
            board = self._line.board()
            snapshot = self.without_board()
            unblocks = self._line.freed_by(snapshot.inbox, board)
            inbox = sorted(snapshot.inbox, key=lambda request: -unblocks[request.id])
            in_progress = self._in_progress(snapshot, board)
            self._deliver(replace(snapshot, board=board, unblocks=unblocks, inbox=inbox, in_progress=in_progress))

    def _in_progress(self, snapshot: Snapshot, board: Board) -> list[str]:
        lines = []
        for request in self._line.decided():
            red = request.result and snapshot.status.red_base
            lines.append(
                f"{request.ticket or request.id} {request.verdict}, {f'waits for {red}' if red else 'under way'}"
            )
        has_run = {run.ticket for run in snapshot.runs}
        building = [
            card.id
            for card in board.cards
            if card.id and card.lane == Lane.BUILDING and not (card.problem or board.parts(card))
        ]
        between_runs = [ticket for ticket in building if ticket not in has_run]
        if between_runs and snapshot.status.on_duty and not snapshot.status.problem:
            reasons = self._line.why(between_runs, board)
            lines += [f"{ticket} {reason.removeprefix('it ')}" for ticket, reason in reasons.items()]
        return lines


def last_event_number(line: Line) -> int:
    entries = line.log(last=1)
    return entries[0].seq if entries else 0
