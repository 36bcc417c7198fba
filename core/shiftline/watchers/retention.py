"""Deleting old files that would otherwise fill the disk. No unmerged work is lost."""

import os
import shutil
import time
from collections.abc import Container
from functools import partial

from shiftline.engine.log_file import LOG_NAME
from shiftline.engine.queue import Situation
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.memory.forgetting import DAY
from shiftline.sandbox.base import EMPTY_DATABASES
from shiftline.sandbox.setup_files import SETUP_COPIES
from shiftline.trees.making import Trees
from shiftline.trees.workspace import NESTED_REPOSITORY, discard_workspace, find_workspace, tickets_with_workspaces
from shiftline.vault.board import Board
from shiftline.vault.lane import FINISHED
from shiftline.vault.store import Vault

MAX_LOG_BYTES = 10_000_000
_STAMP, _PRUNED = "tidied", "pruned"
_HOUR = 3600


class RetentionWatcher(Watcher):
    def before_tickets(self, round_: Round, now: Situation) -> None:
        if not now.vault_busy:
            with ignoring(OSError, doing="clear away old files"):
                tidy(self.vault, self.journal, round_.trees, now.board, round_.threads)
                self._prune_snapshots(round_)

    def _prune_snapshots(self, round_: Round) -> None:
        """At most once an hour, and only if the product has stored more than it usually needs."""
        state, stamp = round_.trees.state, self.vault.private / _PRUNED
        if _PRUNED in round_.threads or (stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < _HOUR):
            return
        config = round_.config
        usual = {
            "snapshots": 1 if config.product.setup else 0,
            "saved-steps": 0,
            SETUP_COPIES: 1,
            EMPTY_DATABASES: len(config.services),
        }
        if any(len(list(state.glob(f"{store}/*"))) > most for store, most in usual.items()):
            stamp.touch()
            round_.threads.start(Task(_PRUNED, partial(self._remove_unused, round_.trees), background=True))

    def _remove_unused(self, trees: Trees) -> None:
        from shiftline.trees.pruning import remove_unused

        with ignoring(ShiftlineError, OSError, doing="remove the snapshots that nothing needs"):
            remove_unused(trees, self.journal)


def tidy(vault: Vault, journal: Journal, trees: Trees, board: Board, busy: Container[str]) -> None:
    """Delete old files, at most once a day. Meanwhile the caller must start no work on a ticket that is not `busy`."""
    stamp, log = vault.private / _STAMP, vault.private / LOG_NAME
    if stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < DAY:
        return
    stamp.touch()
    kept = trees.config.retention
    _clear_transcripts(vault, journal, board, time.time() - DAY * kept.transcript_days)
    _clear_pictures(vault, board, time.time() - DAY * kept.artifact_days)
    for ticket in tickets_with_workspaces(trees.state):
        last = journal.entries(ticket=ticket, last=1)
        if ticket not in busy and not (last and last[0].at > time.time() - DAY * kept.workspace_days):
            _clear_workspace(journal, trees, ticket)
    for file in (trees.state / "results").glob("*"):
        if file.stat().st_mtime < time.time() - DAY * kept.workspace_days:
            file.unlink()
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        # The engine has the log open, so the file is truncated and not renamed.
        shutil.copyfile(log, log.with_suffix(".log.1"))
        os.truncate(log, 0)


def _clear_transcripts(vault: Vault, journal: Journal, board: Board, before: float) -> None:
    for file in vault.transcripts.glob("*.jsonl"):
        if file.stat().st_mtime < before:
            cards = (board.get(run.ticket) for run in views.runs(journal, id=file.name.partition(".")[0]))
            if all(card is None or card.lane in FINISHED for card in cards):
                file.unlink()


def _clear_pictures(vault: Vault, board: Board, before: float) -> None:
    for file in vault.artifacts.files():
        card = board.get(file.parent.name)
        if (card is None or card.lane in FINISHED) and file.stat().st_mtime < before:
            file.unlink()


def _clear_workspace(journal: Journal, trees: Trees, ticket: str) -> None:
    """Delete a workspace unless a run needs it. Its work is saved to the branch first, unless a request shows that."""
    waiting = views.unsettled(journal, ticket=ticket)
    if any(not request.merge or request.state == "decided" for request in waiting):
        return
    try:
        if (workspace := find_workspace(trees, ticket)) and not waiting:
            workspace.save_to_branch()
            if NESTED_REPOSITORY in trees.mirror.diff(workspace.base, trees.mirror.tip(ticket) or workspace.base):
                raise ShiftlineError("it holds a git repository of its own, which its branch cannot.")
        discard_workspace(trees, ticket)
    except (ShiftlineError, OSError) as error:
        announce(journal, f"workspace:{ticket}", f"the old workspace of {ticket} is kept: {error}")
