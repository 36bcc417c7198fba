"""Clearing away what would fill the disk in a year. No unmerged work is lost by it."""

import os
import shutil
import time
from collections.abc import Container

from shiftline.boundary.trees import Trees
from shiftline.boundary.workspace import NESTED_REPOSITORY, discard_workspace, find_workspace, tickets_with_workspaces
from shiftline.engine.detach import LOG_NAME
from shiftline.errors import ShiftlineError
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.memory.forgetting import DAY
from shiftline.vault.board import FINISHED, Board

MAX_LOG_BYTES = 10_000_000
_STAMP = "tidied"


def tidy(lanes: Lanes, trees: Trees, board: Board, busy: Container[str]) -> None:
    """At most once a day. No work may begin meanwhile on a ticket that is not `busy`."""
    stamp, log = lanes.vault.private / _STAMP, lanes.vault.private / LOG_NAME
    if stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < DAY:
        return
    stamp.touch()
    _clear_transcripts(lanes, board, time.time() - DAY * trees.config.retention.transcript_days)
    for ticket in tickets_with_workspaces(trees):
        last = lanes.journal.entries(ticket=ticket, last=1)
        if ticket not in busy and not (last and last[0].at > time.time() - DAY * trees.config.retention.workspace_days):
            _clear_workspace(lanes, trees, ticket)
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


def _clear_workspace(lanes: Lanes, trees: Trees, ticket: str) -> None:
    """A run that waits for the operator goes on in its workspace, and a request binds its branch as it is."""
    waiting = views.unsettled(lanes.journal, ticket=ticket)
    if any(one.asks.kind != "merge" or one.state == "decided" for one in waiting):
        return
    try:
        if (workspace := find_workspace(trees, ticket)) and not waiting:
            workspace.put_by()
            if NESTED_REPOSITORY in trees.mirror.diff(workspace.base, trees.mirror.tip(ticket) or workspace.base):
                raise ShiftlineError("it holds a git repository of its own, which its branch cannot.")
        discard_workspace(trees, ticket)
    except ShiftlineError as error:
        announce(lanes.journal, f"workspace:{ticket}", f"the old workspace of {ticket} is kept: {error}")
