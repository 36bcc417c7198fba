"""Keeps a running engine from working on another repository than its own."""

from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.identity.product import confirm_product
from shiftline.journal.store import Journal
from shiftline.vault.store import Vault


class IdentityWatcher(Watcher):
    phase = Phase.LAST

    def __init__(self, vault: Vault, journal: Journal) -> None:
        self._vault = vault
        self._journal = journal

    def look(self, round_: Round) -> None:
        """The product is checked only in a round in which work may begin."""

    def before_work(self, round_: Round) -> bool:
        confirm_product(self._vault, self._journal, round_.trees)
        return False
