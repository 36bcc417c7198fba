"""A vault and its journal, opened. Each side of `Line` builds on this."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from subprocess import Popen
from typing import TYPE_CHECKING, Self

from shiftline.config import Config, Model, Price, load_config
from shiftline.disk import state_home
from shiftline.engine import lock
from shiftline.environment import load_environment
from shiftline.gate.lanes import Lanes
from shiftline.journal.store import Journal
from shiftline.onboarding.locate import find_vault
from shiftline.vault.store import Vault

if TYPE_CHECKING:
    from shiftline.boundary.trees import Trees
    from shiftline.desk import Desk
    from shiftline.library import Library


class Opened:
    def __init__(self, root: Path) -> None:
        self.vault = Vault(root.resolve())
        self.journal = Journal(self.vault.private / "journal.db")
        self._lanes = Lanes(self.vault, self.journal)
        self._settlers: dict[str, Popen[bytes]] = {}
        # Where the demo's scripted model listens, while it does.
        self.scripted_at: str | None = None

    @classmethod
    def find(cls, given: Path | None = None) -> Self:
        return cls(find_vault(given))

    @cached_property
    def memory(self) -> Library:
        from shiftline.library import Library

        return Library(self._lanes, self.config)

    @cached_property
    def merges(self) -> Desk:
        from shiftline.desk import Desk

        return Desk(self._lanes, self._equip, self.config)

    def close(self) -> None:
        self.journal.close()

    def config(self) -> Config:
        config = load_config(self.vault.root)
        load_environment(self.vault.root, config)
        if self.scripted_at:
            # The price is made up, so that the demo has spend to show.
            scripted = Model(
                name="openai/scripted-demo", api_base=self.scripted_at, price=Price(input=2, output=8, cache_read=0.2)
            )
            return config.model_copy(update={"models": dict.fromkeys(config.models, scripted)})
        return config

    def _on_duty(self) -> bool:
        return lock.is_held(self.vault.private / lock.DUTY)

    def _equip(self) -> Trees:
        from shiftline.boundary.trees import Trees

        state = state_home() / self.journal.id
        return Trees(self.config(), self.vault.root, state, known_commands=self.scripted_at is not None)
