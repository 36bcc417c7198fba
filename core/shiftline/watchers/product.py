"""Decides when the product is looked at, for what was done to it outside the line."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from shiftline.engine.threads import Task
from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.journal.events import Merged
from shiftline.journal.held import red_base
from shiftline.lifecycle.moves import Lanes
from shiftline.merging.waiting import waiting_changes
from shiftline.trees.checkouts import Checkouts

if TYPE_CHECKING:
    from shiftline.watchers.product_reader import ProductReader

# Between wake-ups, and only while something waits on the product.
_LOCAL_SECONDS = 10
_REMOTE_SECONDS = 120
PRODUCT = "product"


class ProductWatcher(Watcher):
    phase = Phase.OUTSIDE

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._journal = lanes.journal
        self._woken = False
        self._looked = time.monotonic()

    def wake(self, checkouts: Checkouts) -> None:
        self.look_soon()

    def look_soon(self) -> None:
        self._woken = True

    def look(self, round_: Round) -> None:
        if PRODUCT not in round_.threads and self._is_due(round_.checkouts):
            task = partial(self._read_product, round_.checkouts, round_.threads.stopping.is_set)
            round_.threads.start(Task(PRODUCT, task, background=True))

    def _is_due(self, checkouts: Checkouts) -> bool:
        gap = _LOCAL_SECONDS if Path(checkouts.config.product.repo).is_absolute() else _REMOTE_SECONDS
        if not self._woken and time.monotonic() - self._looked < gap:
            return False
        self._looked = time.monotonic()
        waits = red_base(self._journal) or next(waiting_changes(self._journal), None)
        self._woken = self._woken and bool(waits or self._journal.latest(Merged))
        return self._woken or bool(waits)

    def _read_product(self, checkouts: Checkouts, cancelled: Callable[[], bool]) -> None:
        woken = self._woken
        self._woken = False
        self._reader.read(checkouts, cancelled, woken=woken)

    @cached_property
    def _reader(self) -> "ProductReader":
        # A wake-up with nothing to look for never loads the code that merges.
        from shiftline.watchers.product_reader import ProductReader

        return ProductReader(self._lanes)
