"""Brings the journal in line with what is really in the vault, after edits by hand and after crashes."""

import time
from pathlib import Path

from shiftline.config import Config
from shiftline.disk import remove_drafts, remove_tree
from shiftline.engine.queue import day_cause, spend_cause
from shiftline.journal import views
from shiftline.journal.events import RequestClosed, RunSuspended
from shiftline.journal.opening import withdraw
from shiftline.journal.store import Journal
from shiftline.lifecycle.features import finish_split, follow_parts
from shiftline.lifecycle.moves import assign_id, block_ticket, notice_lane, tickets_waiting_on, unblock_ticket
from shiftline.requests.types.added_note import void_for_edit
from shiftline.requests.types.already_merged import block_already_merged, was_set_back
from shiftline.requests.types.broken_stack import ask_about_broken_stacks, release, restarted_parents
from shiftline.requests.types.day_budget import DayBudget
from shiftline.requests.types.dropped_dependency import DroppedDependency
from shiftline.requests.types.note_conflict import Copy, NoteConflict
from shiftline.requests.types.spec import show_specs
from shiftline.requests.types.ticket_budget import TicketBudget
from shiftline.sandbox.scratch import clear_abandoned
from shiftline.vault.board import Board
from shiftline.vault.lane import DELETED, FINISHED, Lane
from shiftline.vault.merging import CONFLICTS
from shiftline.vault.store import Vault

# An editor that saves by renaming, or by emptying the file first, has finished within this time.
SETTLE_SECONDS = 0.3


def recover(vault: Vault, journal: Journal, state: Path) -> None:
    """Clean up the trees, drafts, actions and runs that a dead engine left. Call on taking the engine's lock."""
    clear_abandoned(state)
    remove_tree(vault.output)
    remove_drafts(vault.root)
    if views.actions_under_way(journal):
        from shiftline.requests.types.host_action import report_cut_off

        report_cut_off(journal)
    for run in views.runs(journal, state="running"):
        journal.append(RunSuspended(ticket=run.ticket, run=run.id, reason="the engine was interrupted"))


def reconcile(vault: Vault, journal: Journal, config: Config) -> Board:
    """Record the changes that were made outside the line, and return the updated board."""
    with vault.locked():
        finish_split(vault, journal)
        board = vault.board()
        head = journal.head()
        if first_look := _outside_changes(vault, journal, board):
            time.sleep(SETTLE_SECONDS)
            board = vault.board()
            for change in sorted(first_look & _outside_changes(vault, journal, board)):
                _record_change(vault, journal, board, *change)
            board = vault.board()
        follow_parts(vault, journal, board)
        board = _follow_stacks(vault, journal, board, config)
        _ask_about_dropped(vault, journal, board)
        show_specs(vault, journal, config, board if head == journal.head() else vault.board())
        vault.history.finish()
        for request in views.requests(journal, state="open"):
            cause = request.asks.cause
            if request.as_type(DayBudget) and cause != day_cause(journal, config):
                withdraw(journal, cause, "Today's budget has room again.")
            elif (budget := request.as_type(TicketBudget)) and cause != spend_cause(config, budget.allowance):
                _unblock_waiting_tickets(vault, journal, board, request, "The budget was changed.")
            elif (two := request.as_type(NoteConflict)) and not any(
                _still_has_two_versions(vault, board, copy) for copy in two.copies
            ):
                withdraw(journal, cause, "Only one version is left.")
        return board if head == journal.head() else vault.board()


def _follow_stacks(vault: Vault, journal: Journal, board: Board, config: Config) -> Board:
    for request in list(restarted_parents(journal, board)):
        reason = "The ticket that they are built on was started again."
        for card in tickets_waiting_on(vault, journal, request.id):
            release(vault, journal, card, reason)
        withdraw(journal, request.asks.cause, reason)
        board = vault.board()
    return vault.board() if ask_about_broken_stacks(vault, journal, board, config.clock.stack) else board


def _unblock_waiting_tickets(vault: Vault, journal: Journal, board: Board, request: views.Request, reason: str) -> None:
    """Unblock every ticket that waits on a budget request, and close the request with the last move."""
    waiting = [board.get(ticket) for ticket, place in views.places(journal).items() if place.request == request.id]
    for card in waiting:
        if card and not card.problem and card.lane == Lane.BLOCKED:
            closes = RequestClosed(ticket=request.ticket, request=request.id, outcome="void", text=reason)
            unblock_ticket(vault, journal, card, reason, closes=closes if card is waiting[-1] else None)


def _still_has_two_versions(vault: Vault, board: Board, copy: Copy) -> bool:
    shares_id = any(copy.copy_path in paths for paths in board.duplicates.values())
    return shares_id or (copy.copy_path.startswith(CONFLICTS) and (vault.root / copy.copy_path).exists())


def _outside_changes(vault: Vault, journal: Journal, board: Board) -> set[tuple[str, str, str]]:
    found = {("unnumbered", card.path, "") for card in board.cards if card.id is None and not card.problem}
    for ticket, place in views.places(journal).items():
        card = board.get(ticket)
        lane = DELETED if card is None else card.lane
        if lane and lane != place.lane and ticket not in board.duplicates and (card or place.lane not in FINISHED):
            found.add(("moved", ticket, lane))
    for request in views.requests(journal, state="open"):
        card = board.get(request.ticket)
        if request.merge and card and card.lane == Lane.REVIEW and not card.problem:
            digest = vault.ticket(card).digest
            if digest != request.merge.digest:
                found.add(("edited", request.id, digest))
    return found


def _record_change(vault: Vault, journal: Journal, board: Board, what: str, subject: str, value: str) -> None:
    if what == "unnumbered":
        assign_id(vault, journal, subject)
    elif what == "moved":
        card = board.get(subject)
        if card and was_set_back(vault, journal, card):
            block_already_merged(vault, journal, card)
        else:
            notice_lane(journal, subject, value)
    else:
        for request in views.requests(journal, id=subject, state="open"):
            void_for_edit(vault, journal, vault.ticket(board.find(request.ticket or "")), request)


def _ask_about_dropped(vault: Vault, journal: Journal, board: Board) -> None:
    for card in board.cards:
        if card.lane in (Lane.IDEA, Lane.READY) and card.after and not card.problem:
            dropped = next((other for other in board.awaited(card) if other.lane == Lane.DROPPED), None)
            if dropped:
                title = f"{card.id} comes after {dropped.id}, which was dropped."
                request = DroppedDependency(
                    ticket=card.id,
                    cause=f"dropped:{card.id}:{dropped.id}",
                    title=title,
                    detail=dropped.title,
                    parent=dropped.id or "",
                )
                block_ticket(vault, journal, card, request)
