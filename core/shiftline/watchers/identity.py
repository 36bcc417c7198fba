"""Keeps a running engine from working on another repository than its own."""

from shiftline.engine.watcher import Round, Watcher
from shiftline.identity.product import confirm_product


class IdentityWatcher(Watcher):
    def before_work(self, round_: Round) -> bool:
        confirm_product(self.vault, self.journal, round_.trees)
        return False
