"""Which tickets may run now. The same function says why a ticket does not."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatch

from shiftline.config import Config
from shiftline.engine.timetable import on_duty
from shiftline.gate.base import REPAIR, why_builds_wait
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.events import Built, Postponed
from shiftline.journal.store import Journal
from shiftline.journal.terms import Allowance
from shiftline.memory.decisions import Decisions
from shiftline.memory.recall import decisions_in
from shiftline.models.budget import purse
from shiftline.vault.board import Board
from shiftline.vault.tickets import PRIORITIES, Card

# Work that is nearest to a merge request goes first.
DRAINED = ("building", "ready", "idea")


@dataclass(frozen=True)
class Situation:
    """Everything that decides what runs.

    `halt` is why nothing may, and `red` why no build may. `begun` are ready tickets that are rework, and `disputed`
    notes with two versions.
    """

    board: Board
    config: Config
    places: Mapping[str, views.Place]
    postponed: Mapping[str, Postponed]
    begun: frozenset[str]
    merges_waiting: int
    decided: Mapping[str, views.Request]
    on_duty: bool
    halt: str | None
    disputed: Mapping[str, str]
    decisions: Decisions
    red: str | None = None


def situation(lanes: Lanes, config: Config, board: Board) -> Situation:
    journal = lanes.journal
    places, now = views.places(journal), time.time()
    postponed = {
        event.ticket: event
        for entry in journal.entries([Postponed], last=500)
        if isinstance(event := entry.event, Postponed) and event.ticket
        if entry.seq > (places.get(event.ticket, views.Place()).seq or 0)
    }
    ready = (card.id for card in board.cards if card.lane == "ready" and card.id in places)
    waiting = views.unsettled(journal)
    return Situation(
        board=board,
        config=config,
        places=places,
        postponed={
            ticket: event for ticket, event in postponed.items() if event.until > now and event.config == config.digest
        },
        begun=frozenset(ticket for ticket in ready if ticket and journal.latest(Built, ticket)),
        merges_waiting=sum(request.asks.kind == "merge" for request in waiting),
        decided={request.id: request for request in waiting if request.state == "decided"},
        disputed=views.disputed(journal),
        decisions=decisions_in(lanes.vault) if any(card.decision for card in board.cards) else Decisions([]),
        on_duty=on_duty(config.clock, now),
        halt=_halt(journal, config),
        red=why_builds_wait(journal, board, config.product.base),
    )


def day_cause(journal: Journal, config: Config) -> str:
    """Names today's budget as it stands, so that a new day, a raise or an edited limit each end the wait."""
    today = purse(journal, config, "day")
    return f"spend:day:{today.key}:{today.usd}:{today.tokens}"


def spend_cause(config: Config, more: Allowance) -> str:
    """Names a run's or ticket's budget as it is configured, so that an edited limit ends the wait."""
    limits = (getattr(config.budget, f"{more.scope}_{unit}") for unit in ("usd", "tokens"))
    return f"spend:{more.key}:{':'.join(map(str, limits))}"


def hold(card: Card, now: Situation, running: Sequence[Card] = ()) -> str | None:
    """Why the line does not start on a ticket; None if it may."""
    if card.problem or card.id is None:
        return card.problem or "it has no id yet; the next wake-up gives it one"
    barred = now.decisions.bars(card.decision) if card.decision and card.lane != "dropped" else None
    if card.lane not in DRAINED:
        return "; ".join(filter(None, [_resting(card, now), barred]))
    return barred or _held_up(card, now, running)


def _held_up(card: Card, now: Situation, running: Sequence[Card]) -> str | None:
    if card.lane != "building" and (awaited := now.board.awaited(card)):
        return "it waits for " + ", ".join(f"{other.id} ({other.lane or 'unreadable'})" for other in awaited)
    if card.path in now.disputed:
        return f"its note has two versions ({now.disputed[card.path]})"
    if now.halt:
        return now.halt
    if later := now.postponed.get(card.id or ""):
        return f"{later.reason} It is tried again from {datetime.fromtimestamp(later.until):%H:%M:%S}."
    if now.red and card.lane != "idea" and REPAIR not in card.labels:
        return now.red
    # The merges that wait may be waiting for the repair.
    is_new = card.lane != "building" and card.id not in now.begun and not (now.red and REPAIR in card.labels)
    if card.lane != "building" and not now.on_duty:
        return f"it is outside the working hours, {now.config.clock.hours}"
    if is_new and now.merges_waiting >= now.config.clock.max_waiting:
        return f"{now.merges_waiting} merges wait for you, which is clock.max_waiting"
    if card.lane == "ready" and now.postponed:
        held_up = [one.id or "" for one in map(now.board.get, now.postponed) if one and one.lane == "building"]
        if held_up and len({*held_up, *(one.id for one in running)}) >= now.config.clock.parallel:
            return f"it waits for {', '.join(held_up)} to get going again"
    if card.lane != "idea":
        for other in running:
            if other.id != card.id and other.lane == "building" and (shared := _shared(card.files, other.files)):
                return f"it takes turns with {other.id}, which also changes {shared}"
    return None


def queue(now: Situation) -> list[Card]:
    """The tickets in lanes that the line drains, in the order in which it would take them."""
    cards = [card for card in now.board.cards if card.lane in DRAINED]
    return sorted(cards, key=lambda card: (PRIORITIES.index(card.priority), DRAINED.index(card.lane or "")))


def _halt(journal: Journal, config: Config) -> str | None:
    if pause := views.pause(journal):
        return f"the line is paused{': ' + pause.reason if pause.reason else ''}"
    for request in views.requests(journal, cause=day_cause(journal, config)):
        if request.outcome != "void":
            return f"today's budget is reached ({request.id})"
    return None


def _resting(card: Card, now: Situation) -> str:
    place = now.places.get(card.id or "", views.Place())
    if card.lane == "backlog":
        return f"nothing drains the backlog; `shiftline move {card.id} idea` starts it"
    if card.lane not in ("review", "blocked"):
        return f"it is {card.lane}"
    if place.lane == card.lane and place.request:
        decided = now.decided.get(place.request)
        return decided.progress if decided else f"it waits for you: {place.request}"
    return f"it was put in {card.lane} by hand and has no request; `shiftline move {card.id} ready` runs it"


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    def covers(pattern: str, path: str) -> bool:
        return pattern == path or fnmatch(path, pattern) or path.startswith(pattern.rstrip("/") + "/")

    return next((one for one in ours for other in theirs if covers(one, other) or covers(other, one)), None)
