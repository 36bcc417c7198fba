"""Clearing away what would fill the disk in a year. No unmerged work is lost by it."""

import os
import shutil
import time
from collections.abc import Container

from shiftline.engine.log_file import LOG_NAME
from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.opening import announce
from shiftline.lifecycle.lane import FINISHED
from shiftline.lifecycle.moves import Lanes
from shiftline.log import ignoring
from shiftline.memory.forgetting import DAY
from shiftline.trees.checkouts import Checkouts
from shiftline.trees.workspace import NESTED_REPOSITORY, discard_workspace, find_workspace, tickets_with_workspaces
from shiftline.vault.board import Board

MAX_LOG_BYTES = 10_000_000
_STAMP = "tidied"


class RetentionWatcher(Watcher):
    phase = Phase.BOARD

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes

    def look(self, round_: Round) -> None:
        now = round_.situation
        if now and not now.vault_busy:
            with ignoring(OSError, doing="clear away old files"):
                tidy(self._lanes, round_.checkouts, now.board, round_.threads)


def tidy(lanes: Lanes, checkouts: Checkouts, board: Board, busy: Container[str]) -> None:
    """At most once a day. No work may begin meanwhile on a ticket that is not `busy`."""
    stamp, log = lanes.vault.private / _STAMP, lanes.vault.private / LOG_NAME
    if stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < DAY:
        return
    stamp.touch()
    _clear_transcripts(lanes, board, time.time() - DAY * checkouts.config.retention.transcript_days)
    _clear_pictures(lanes, board, time.time() - DAY * checkouts.config.retention.artifact_days)
    for ticket in tickets_with_workspaces(checkouts):
        last = lanes.journal.entries(ticket=ticket, last=1)
        if ticket not in busy and not (
            last and last[0].at > time.time() - DAY * checkouts.config.retention.workspace_days
        ):
            _clear_workspace(lanes, checkouts, ticket)
    for file in (checkouts.state / "results").glob("*"):
        if file.stat().st_mtime < time.time() - DAY * checkouts.config.retention.workspace_days:
            file.unlink()
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        # The engine has it open, so it is emptied where it is.
        shutil.copyfile(log, log.with_suffix(".log.1"))
        os.truncate(log, 0)


def _clear_transcripts(lanes: Lanes, board: Board, before: float) -> None:
    for file in lanes.vault.transcripts.glob("*.jsonl"):
        if file.stat().st_mtime < before:
            cards = (board.get(run.ticket) for run in views.runs(lanes.journal, id=file.name.partition(".")[0]))
            if all(card is None or card.lane in FINISHED for card in cards):
                file.unlink()


def _clear_pictures(lanes: Lanes, board: Board, before: float) -> None:
    for file in lanes.vault.artifacts.files():
        card = board.get(file.parent.name)
        if (card is None or card.lane in FINISHED) and file.stat().st_mtime < before:
            file.unlink()


def _clear_workspace(lanes: Lanes, checkouts: Checkouts, ticket: str) -> None:
    """A run that waits for the operator goes on in its workspace, and a request binds its branch as it is."""
    waiting = views.unsettled(lanes.journal, ticket=ticket)
    if any(not request.asks.evidence or request.state == "decided" for request in waiting):
        return
    try:
        if (workspace := find_workspace(checkouts, ticket)) and not waiting:
            workspace.save_to_branch()
            if NESTED_REPOSITORY in checkouts.mirror.diff(
                workspace.base, checkouts.mirror.tip(ticket) or workspace.base
            ):
                raise ShiftlineError("it holds a git repository of its own, which its branch cannot.")
        discard_workspace(checkouts, ticket)
    except (ShiftlineError, OSError) as error:
        announce(lanes.journal, f"workspace:{ticket}", f"the old workspace of {ticket} is kept: {error}")
