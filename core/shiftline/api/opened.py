"""A vault and its journal, opened. The other parts of `Line` build on this."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from subprocess import Popen
from typing import TYPE_CHECKING, Any, Self

from shiftline.config import Config, load_config
from shiftline.config.models import Model, Price
from shiftline.disk import DISK_TROUBLE
from shiftline.engine import lock
from shiftline.engine.remedies import Remedies
from shiftline.errors import ShiftlineError
from shiftline.git.repositories import close_repositories
from shiftline.identity.state import claim_state, notice_lost_state, state_of
from shiftline.journal.identity import Origin
from shiftline.journal.restoring import open_journal
from shiftline.log import ignoring
from shiftline.people import VARIABLE, operator_name
from shiftline.vault.locate import find_vault
from shiftline.vault.store import Vault

if TYPE_CHECKING:
    from shiftline.api.edits import EditsApi
    from shiftline.api.memory import MemoryApi
    from shiftline.api.merges import MergesApi
    from shiftline.api.rules import RulesApi
    from shiftline.trees.making import Trees


class OpenLine:
    def __init__(self, root: Path, *, shares_process: bool = False) -> None:
        """With `shares_process`, this line does not change the environment, which other products' lines also use."""
        self.vault = Vault(root.resolve())
        if shares_process:
            self.vault.secrets.keep_to_itself()
        # Asking git starts a process, so the name is cached for each value of the environment variable.
        self._operator = cache(lambda _: operator_name(self.vault.root))
        self._open_journal()
        self._settlers: dict[str, Popen[bytes]] = {}
        # Where the demo's scripted model listens, while it does.
        self.scripted_at: str | None = None
        # A front end with keys of its own sets this, so that a ticket's reason names those.
        self.remedies = Remedies()

    @classmethod
    def find(cls, given: Path | None = None, *, shares_process: bool = False) -> Self:
        """Open the vault that a command would mean, with `given` as its `--vault`."""
        return cls(find_vault(given), shares_process=shares_process)

    @property
    def memory(self) -> MemoryApi:
        from shiftline.api.memory import MemoryApi

        return MemoryApi(self.vault, self.journal, self.config, self._catch_up)

    @property
    def merges(self) -> MergesApi:
        from shiftline.api.merges import MergesApi

        return MergesApi(self.vault, self.journal, self._trees, self._product, self.config, lambda: self.operator)

    @property
    def rules(self) -> RulesApi:
        from shiftline.api.rules import RulesApi

        return RulesApi(self.vault, self.journal, self._trees, self._product)

    @property
    def edits(self) -> EditsApi:
        from shiftline.api.edits import EditsApi

        return EditsApi(self.vault, self.journal, self._trees, self._product, lambda: self.operator)

    @property
    def root(self) -> Path:
        """The vault's folder."""
        return self.vault.root

    @property
    def operator(self) -> str:
        """The name that this process's decisions and comments carry."""
        return self._operator(os.environ.get(VARIABLE))

    def redact(self, data: Any) -> Any:
        """A text, or JSON data, with this line's secrets masked."""
        return self.vault.secrets.redacted(data)

    def close(self) -> None:
        self.journal.close()
        close_repositories(self.vault.secrets)

    def config(self) -> Config:
        return self._config()

    def _config(self, *, needs_checks: bool = True) -> Config:
        config = load_config(self.vault.root, needs_checks=needs_checks)
        self.vault.secrets.load(config)
        if self.scripted_at:
            # The price is made up, so that the demo has spend to show.
            scripted = Model(
                name="openai/scripted-demo", api_base=self.scripted_at, price=Price(input=2, output=8, cache_read=0.2)
            )
            return config.model_copy(update={"models": dict.fromkeys(config.models, scripted)})
        return config

    def _open_journal(self) -> None:
        root, path = self.vault.root, self.vault.private / "journal.db"
        self.journal = open_journal(root, path, self.vault.secrets)
        if moved_from := claim_state(root, self.journal):
            from shiftline.vault.locate import follow_move

            follow_move(moved_from, root)
            # The journal's copy has come along, and may have later events.
            self.journal.close()
            self.journal = open_journal(root, path, self.vault.secrets)

    def _on_duty(self) -> bool:
        return lock.is_held(self.vault.private / lock.DUTY)

    def _trees(self, *, needs_checks: bool = True) -> Trees:
        """The trees for work that stays on this machine. Code that reaches the product calls `_product`."""
        from shiftline.trees.making import Trees

        state = state_of(self.journal)
        return Trees(
            self._config(needs_checks=needs_checks),
            self.vault.root,
            state,
            self.vault.secrets,
            known_commands=self.scripted_at is not None,
            journal=self.journal,
        )

    def _product(self, *, may_start_afresh: bool = False, needs_checks: bool = True) -> Trees:
        """As `_trees`, but it raises unless the config names the repository that the work was built on."""
        from shiftline.identity.product import confirm_product

        trees = self._trees(needs_checks=needs_checks)
        confirm_product(self.vault, self.journal, trees, may_start_afresh=may_start_afresh)
        return trees

    def _catch_up(self, *, may_start_afresh: bool = False) -> None:
        """Compare a vault that was restored, copied or moved with its product, once that can be reached."""
        with ignoring(ShiftlineError, *DISK_TROUBLE, doing="compare the vault with its product"):
            notice_lost_state(self.journal)
            if Origin.of(self.journal).behind:
                self._product(may_start_afresh=may_start_afresh)
