"""Brings the journal in line with what is really in the vault, after people and crashes have been at it."""

import time

from shiftline.config import Config
from shiftline.engine.schedule import day_cause, spend_cause
from shiftline.gate.lanes import DELETED, Lanes
from shiftline.gate.merge import void_for_edit
from shiftline.journal import views
from shiftline.journal.asking import withdraw
from shiftline.journal.causes import DROPPED
from shiftline.journal.events import LINE, RequestClosed, RequestOpened, RunSuspended
from shiftline.journal.store import Journal
from shiftline.journal.terms import Copy
from shiftline.vault.board import FINISHED, Board
from shiftline.vault.merging import CONFLICTS

# An editor that saves by renaming, or by emptying the file first, has finished within this time.
SETTLE_SECONDS = 0.3


def suspend_orphaned_runs(journal: Journal) -> None:
    """Call on taking the engine's lock: whatever seems to be running belonged to an engine that died."""
    for run in views.runs(journal, state="running"):
        journal.append(RunSuspended(ticket=run.ticket, run=run.id, reason="the engine was interrupted"))


def reconcile(lanes: Lanes, config: Config) -> Board:
    """Returns the board as it then is."""
    with lanes.vault.locked():
        board = lanes.vault.board()
        head = lanes.journal.head()
        if first_look := _surprises(lanes, board):
            time.sleep(SETTLE_SECONDS)
            board = lanes.vault.board()
            for surprise in first_look & _surprises(lanes, board):
                _accept(lanes, board, *surprise)
            board = lanes.vault.board()
        _ask_about_dropped(lanes, board)
        lanes.vault.history.finish()
        for request in views.requests(lanes.journal, state="open"):
            cause = request.asks.cause
            if cause.startswith("spend:day:") and cause != day_cause(lanes.journal, config):
                withdraw(lanes.journal, cause, "Today's budget has room again.")
            elif (more := request.asks.allowance) and more.scope != "day" and cause != spend_cause(config, more):
                _let_go(lanes, board, request, "The budget was changed.")
            elif request.asks.copies and not any(_still_two(lanes, board, copy) for copy in request.asks.copies):
                withdraw(lanes.journal, cause, "Only one version is left.")
        return board if head == lanes.journal.head() else lanes.vault.board()


def _let_go(lanes: Lanes, board: Board, request: views.Request, reason: str) -> None:
    card, place = board.get(request.ticket), views.place(lanes.journal, request.ticket or "")
    if card and not card.problem and card.lane == "blocked" and place.request == request.id:
        closes = RequestClosed(ticket=card.id, request=request.id, outcome="void", text=reason)
        lanes.move(card, place.source or "ready", LINE, reason, closes=closes)


def _still_two(lanes: Lanes, board: Board, copy: Copy) -> bool:
    shares_id = any(copy.copy_path in paths for paths in board.duplicates.values())
    return shares_id or (copy.copy_path.startswith(CONFLICTS) and (lanes.vault.root / copy.copy_path).exists())


def _surprises(lanes: Lanes, board: Board) -> set[tuple[str, str, str]]:
    found = {("unnumbered", card.path, "") for card in board.cards if card.id is None and not card.problem}
    for ticket, place in views.places(lanes.journal).items():
        card = board.get(ticket)
        lane = DELETED if card is None else card.lane
        if lane and lane != place.lane and ticket not in board.duplicates and (card or place.lane not in FINISHED):
            found.add(("moved", ticket, lane))
    for request in views.requests(lanes.journal, state="open"):
        card = board.get(request.ticket)
        if request.asks.kind == "merge" and card and card.lane == "review" and not card.problem:
            digest = lanes.vault.ticket(card).digest
            if digest != request.asks.digest:
                found.add(("edited", request.id, digest))
    return found


def _accept(lanes: Lanes, board: Board, what: str, subject: str, value: str) -> None:
    if what == "unnumbered":
        lanes.give_id(subject)
    elif what == "moved":
        lanes.notice_lane(subject, value)
    else:
        for request in views.requests(lanes.journal, id=subject, state="open"):
            void_for_edit(lanes, lanes.vault.ticket(board.find(request.ticket or "")), request)


def _ask_about_dropped(lanes: Lanes, board: Board) -> None:
    for card in board.cards:
        if card.lane in ("idea", "ready") and card.after and not card.problem:
            dropped = next((other for other in board.awaited(card) if other.lane == "dropped"), None)
            if dropped:
                title = f"{card.id} comes after {dropped.id}, which was dropped."
                cause = f"{DROPPED}:{card.id}:{dropped.id}"
                lanes.block(
                    card, RequestOpened(ticket=card.id, kind="failure", cause=cause, title=title, detail=dropped.title)
                )
