"""Decides when the forge is asked about pull requests and issues."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from shiftline.config import Config
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.merging.stacks import current_change
from shiftline.repo.mirror import Mirror
from shiftline.vault.store import Vault


class ForgeWatcher(Watcher):
    """`on_merge` is called when a pull request turns out to be merged."""

    phase = Phase.OUTSIDE

    def __init__(self, vault: Vault, journal: Journal, on_merge: Callable[[], None]) -> None:
        self._vault = vault
        self._journal = journal
        self._on_merge = on_merge
        self._woken = False
        self._looked = 0.0
        self._tried: set[str] = set()

    def wake(self, config: Config) -> None:
        self._woken = True

    def look(self, round_: Round) -> None:
        if "forge" not in round_.threads and self._is_due(round_.config):
            round_.threads.start(
                Task(
                    "forge",
                    partial(self._synchronise, round_.config, round_.mirror, round_.trees.state),
                    background=True,
                )
            )

    def _is_due(self, config: Config) -> bool:
        if not config.forge:
            return False
        waiting = self._heads(self._waiting())
        late = time.monotonic() - self._looked > config.forge.poll_seconds
        return self._woken or bool(waiting - self._tried) or bool(waiting and late)

    def _heads(self, requests: list[Request]) -> set[str]:
        return {
            f"{request.id} {current_change(self._journal, request).head if request.merge else ''}"
            for request in requests
        }

    def _synchronise(self, config: Config, mirror: Mirror, state: Path) -> None:
        # A vault with no forge never loads the code that speaks to one.
        from shiftline.watchers.forge_sync import ForgeSync

        woken = self._woken
        self._woken = False
        self._looked = time.monotonic()
        waiting = self._waiting()
        self._tried = self._heads(waiting)
        ForgeSync(self._vault, self._journal, self._on_merge).synchronise(config, mirror, state, waiting, woken=woken)

    def _waiting(self) -> list[Request]:
        requests = views.requests(self._journal, state="open")
        return [
            request
            for request in requests
            if (request.merge and request.merge.evidence.pushed) or views.pull_of(self._journal, request)
        ]
