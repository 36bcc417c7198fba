"""Keeps a running engine from working on another repository than its own."""

from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.identity.product import confirm_product
from shiftline.lifecycle.moves import Lanes


class IdentityWatcher(Watcher):
    phase = Phase.LAST

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes

    def look(self, round_: Round) -> None:
        """A round in which no work begins needs no look."""

    def before_work(self, round_: Round) -> bool:
        confirm_product(self._lanes, round_.checkouts)
        return False
