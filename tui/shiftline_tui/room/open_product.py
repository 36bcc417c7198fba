"""One of the room's products: its line, and the latest snapshot of it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from shiftline import Line, Request, WorkerList
from shiftline_tui.room.board_edits import BoardEdits
from shiftline_tui.room.snapshot import Snapshot, SnapshotReader


class OpenProduct:
    """`deliver` is called from a background thread with each new snapshot. `problem` says why the last read failed."""

    def __init__(self, line: Line, name: str, deliver: Callable[["OpenProduct", Snapshot], object]) -> None:
        self.line = line
        self.reader = SnapshotReader(line, line.last_visit(), partial(deliver, self))
        self.snapshot = self.reader.without_board()
        self.name = name or self.snapshot.status.product
        self.problem = ""
        self.workers: WorkerList | None = None
        self.edits = BoardEdits(line)
        self.watcher: threading.Thread | None = None


@dataclass(frozen=True)
class Owned:
    """A request with its product. Every product has an R-1, so a request is never passed around without it."""

    product: OpenProduct
    request: Request

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def key(self) -> tuple[OpenProduct, str]:
        return self.product, self.request.id

    @property
    def line(self) -> Line:
        return self.product.line
