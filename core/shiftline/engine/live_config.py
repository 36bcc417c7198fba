"""The config that a running engine works under. A bad edit leaves the last good one in force."""

import time
from collections.abc import Callable

from shiftline.config import CONFIG_NAME, Config, ConfigError
from shiftline.disk import stamp_of
from shiftline.environment import env_path
from shiftline.errors import ProductChanged
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.sandbox.settings import announce_changes, settings_of
from shiftline.trees.making import Trees


class LiveConfig:
    """`load` reads the config, and returns the `Trees` for it."""

    def __init__(self, load: Callable[[], Trees]) -> None:
        self.trees = load()
        self._load = load
        self._stamps: object = None
        self._product_changed = False

    def reload(self) -> Config:
        """Return the config. It is read again when its files change, and each second in case a change was missed."""
        vault = self.trees.vault
        stamps = [
            stamp_of(vault / CONFIG_NAME),
            stamp_of(env_path(vault, self.trees.config)),
            int(time.monotonic()),
        ]
        if stamps != self._stamps:
            with ignoring(ConfigError, doing="apply the edited config"):
                fresh = self._load()
                old, new = self.trees.config.product, fresh.config.product
                self._product_changed = (old.repo, old.base) != (new.repo, new.base)
                if fresh.config != self.trees.config and not self._product_changed:
                    self.trees = fresh
            self._stamps = stamps
        return self.trees.config

    def reload_and_announce(self, journal: Journal) -> None:
        """Reload the config, and announce on the bus any change to what agents can reach."""
        announce_changes(journal, settings_of(self.reload(), self.trees.vault, self.trees.secrets))
        if self._product_changed:
            raise ProductChanged("product.repo or product.base has changed.")
