"""Carrying out the operator's decisions. Each can be begun again after a crash, and takes effect once."""

from collections.abc import Callable
from functools import partial

from shiftline.boundary.process import clip
from shiftline.boundary.trees import Trees
from shiftline.disk import blame_disk
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.forge.forges import forge_for
from shiftline.gate import pulls
from shiftline.gate.actions import follow_up, perform
from shiftline.gate.base import release_repair
from shiftline.gate.knowledge import settle
from shiftline.gate.lanes import Lanes
from shiftline.gate.merge import Merge
from shiftline.gate.pruning import delete
from shiftline.gate.requests import find_request
from shiftline.gate.reverts import revert
from shiftline.journal import views
from shiftline.journal.causes import DROPPED, MODEL, RED, REVERT, SURFACED
from shiftline.journal.events import (
    LINE,
    OPERATOR,
    ActionEnded,
    BudgetRaised,
    PauseSet,
    Posted,
    RequestClosed,
    RequestReopened,
    SentBack,
)
from shiftline.journal.views import Request
from shiftline.memory.episodes import of_rejection
from shiftline.vault.merging import CONFLICTS
from shiftline.vault.notes import Note
from shiftline.vault.tickets import Card, ticket_id

_RESULT_CHARS = 600


def carry_out(lanes: Lanes, trees: Trees, request: Request, cancelled: Callable[[], bool]) -> None:
    """If it cannot be done, the request goes back to the inbox with the reason."""
    asks = request.asks
    try:
        if asks.evidence and asks.commit and request.verdict == "approved":
            Merge(lanes, trees, request, asks.commit, asks.evidence, cancelled).carry_out()
        elif asks.kind == "merge":
            if trees.config.forge and (pull := views.pull_of(lanes.journal, request)) and pull.queued:
                pulls.close(lanes.journal, forge_for(trees.config.forge), pull)
            _reject_merge(lanes, request)
        elif asks.kind == "fact" or asks.dispute:
            done, text = settle(lanes.vault, lanes.journal, request)
            lanes.journal.append(RequestClosed(request=request.id, outcome="done" if done else "void", text=text))
        elif asks.cause.startswith(RED) and request.verdict != "rejected":
            with lanes.vault.locked():
                _release(lanes, request, release_repair(lanes, trees.config.product.base, request))
        elif request.verdict != "approved":
            _release(lanes, request)
        elif asks.action:
            _return_result(lanes, request, perform(lanes.journal, trees, request, asks.action, cancelled))
        elif asks.cause.startswith(REVERT):
            revert(lanes, trees, request, cancelled)
        elif asks.branches:
            _release(lanes, request, delete(lanes, trees, asks.branches))
        else:
            with lanes.vault.locked():
                _release(lanes, request, _follow_through(lanes, request))
    except Interrupted:
        pass
    except ShiftlineError as error:
        blame_disk(error, trees.state, trees.vault)
        reopen(lanes, request, str(error))


def reopen(lanes: Lanes, request: Request, reason: str) -> None:
    with lanes.journal.transaction():
        if find_request(lanes.journal, request.id).state == "decided":
            lanes.journal.append(RequestReopened(ticket=request.ticket, request=request.id, reason=reason))


def _reject_merge(lanes: Lanes, request: Request) -> None:
    text = f"{request.ticket} goes back to the developer with your reason."
    with lanes.vault.locked():
        for card in _waiting(lanes, request):
            lanes.vault.create(of_rejection(request), f"Remember why {card.id} was rejected")
            lanes.move(
                card,
                "ready",
                LINE,
                f"rejected: {' '.join(request.reply[:200].split())}",
                closes=RequestClosed(ticket=card.id, request=request.id, outcome="done", text=text),
                sent_back=SentBack(
                    ticket=card.id, by=OPERATOR, headline="rejected by the operator", detail=request.reply
                ),
            )


def _return_result(lanes: Lanes, request: Request, ended: ActionEnded) -> None:
    """The ticket goes on with the result, unless nobody knows what it was."""
    journal, unknown = lanes.journal, follow_up(lanes.journal, request)
    text = f"{ended.text}\n{clip(ended.output.strip(), _RESULT_CHARS)}".strip()
    closes = RequestClosed(ticket=request.ticket, request=request.id, outcome=ended.outcome, text=text)
    with lanes.vault.locked():
        for card in _waiting(lanes, request):
            lane = "blocked" if unknown else views.place(journal, card.id or "").source or "ready"
            return lanes.move(card, lane, LINE, ended.text, closes=closes, opens=unknown)
        return journal.append(closes, Posted(ticket=request.ticket, sender=LINE, text=ended.text))


def _follow_through(lanes: Lanes, request: Request) -> str:
    """What an approval changes in the vault. Each step looks first whether it has been taken."""
    asks, vault, said = request.asks, lanes.vault, []
    if asks.cause.startswith(SURFACED):
        title = f"Follow the instruction of {request.id}"
        fields = {"lane": "idea", "source": f"text that an agent found ({request.id})"}
        card = next((card for card in vault.board().cards if card.title == title), None)
        card = card or lanes.add(title, f"{asks.detail}\n\nThe operator approved acting on it.", fields, LINE)
        said.append(f"Added {card.id} to idea.")
    for copy in asks.copies:
        if not copy.copy_path.startswith(CONFLICTS):
            if any(copy.copy_path in paths for paths in vault.board().duplicates.values()):
                said.append(f"{copy.copy_path} is now {lanes.give_id(copy.copy_path)}.")
        elif vault.replace_with(copy.path, copy.copy_path):
            said.append(f"{copy.path} is now the other version.")
    return " ".join(said)


def _release(lanes: Lanes, request: Request, done: str = "") -> None:
    """Send each ticket that is blocked on this request on its way, then close it."""
    journal, asks = lanes.journal, request.asks
    shelve = request.verdict == "rejected" and asks.kind in ("failure", "spend") and not asks.action
    moved = [done] if done else []
    with lanes.vault.locked():
        for card in _waiting(lanes, request):
            lane = "backlog" if shelve else views.place(journal, card.id or "").source or "ready"
            change = partial(_without_dropped, asks.cause if not shelve else "")
            lanes.move(card, lane, LINE, f"{request.id} {request.verdict}", change=change)
            moved.append(f"{card.id} goes {'to' if shelve else 'back to'} {lane}.")
        with journal.transaction():
            if find_request(journal, request.id).state == "decided":
                if asks.allowance and request.verdict == "approved":
                    journal.append(BudgetRaised(ticket=request.ticket, allowance=asks.allowance))
                pause = views.pause(journal)
                if asks.cause == MODEL and not shelve and pause and pause.by == LINE:
                    journal.append(PauseSet(paused=False, by=OPERATOR))
                text = " ".join(moved) or f"{request.id} is {request.verdict}."
                journal.append(RequestClosed(ticket=request.ticket, request=request.id, outcome="done", text=text))


def _waiting(lanes: Lanes, request: Request) -> list[Card]:
    """The tickets that wait on a request, once any move by hand has been taken into account."""
    board, cards = lanes.vault.board(), []
    for ticket, place in views.places(lanes.journal).items():
        if place.request == request.id:
            card = lanes.vault.ticket(board.find(ticket)).card
            lanes.notice(card)
            if views.place(lanes.journal, ticket).request == request.id:
                cards.append(card)
    return cards


def _without_dropped(cause: str, note: Note) -> Note:
    """Going on without a dropped ticket takes it out of `after`."""
    kind, _, dropped = cause.rpartition(":")
    if not kind.startswith(DROPPED):
        return note
    return note.with_field("after", [name for name in note.items("after") if ticket_id(name) != dropped])
