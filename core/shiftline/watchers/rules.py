"""Approves the open merge requests that a standing rule covers."""

from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.journal.store import Journal


class RuleWatcher(Watcher):
    phase = Phase.OUTSIDE

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def look(self, round_: Round) -> None:
        if round_.config.auto_merge:
            from shiftline.policy.rules import apply_rules

            apply_rules(self._journal, round_.config)
