"""Approves the open merge requests that a standing rule covers."""

from shiftline.engine.watcher import Round, Watcher


class RuleWatcher(Watcher):
    def before_decisions(self, round_: Round) -> None:
        if round_.config.auto_merge:
            from shiftline.policy.rules import apply_rules

            apply_rules(self.journal, round_.config)
