"""Which tickets may run now, in what order, and why the others wait."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from shiftline.config import Config
from shiftline.config.globs import could_match
from shiftline.engine.cron import in_working_hours
from shiftline.engine.remedies import Remedies
from shiftline.journal import views
from shiftline.journal.events import Allowance, Built, Postponed, RunNow, TicketMoved
from shiftline.journal.held import held_landings, wanted_specs
from shiftline.journal.store import Journal
from shiftline.lifecycle.features import held_by_feature, progress_in
from shiftline.memory.decisions import DecisionNotes
from shiftline.memory.recall import decisions_in
from shiftline.merging.repairs import can_build_on, current_repair, why_builds_wait
from shiftline.merging.stacks import Stacks, is_stacked, stacks_in
from shiftline.merging.traces import wrong_causes
from shiftline.models.budget import budget_state
from shiftline.requests.types.note_conflict import notes_in_conflict
from shiftline.vault.board import Board
from shiftline.vault.lane import IDLE, WAITING, WORKED, Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import PRIORITIES, REPAIR, Card


@dataclass(frozen=True)
class Situation:
    """A snapshot of everything that decides which tickets run.

    `halt` is why nothing may run, `red` why no build may, and `vault_busy` why the vault cannot be written. `begun` are
    the ready tickets that are rework, `stacked` those being built on an unmerged ticket, and `rushed` those that the
    operator wants now. `conflicted_notes` maps each note that has two versions to the request about it.
    """

    board: Board
    config: Config
    places: Mapping[str, views.BoardPlace]
    postponed: Mapping[str, Postponed]
    begun: frozenset[str]
    stacks: Stacks
    stacked: frozenset[str | None]
    rushed: frozenset[str]
    # The tickets that are planned at once, and whose specs the operator wants to read.
    wanted: frozenset[str]
    # The status text of each request that is decided and not yet carried out.
    decided: Mapping[str, str]
    in_hours: bool
    halt: str | None
    conflicted_notes: Mapping[str, str]
    decisions: DecisionNotes
    # What is wrong with each ticket whose `caused_by` names no merge.
    wrong_causes: Mapping[str | None, str]
    red: str | None = None
    # The ticket that repairs the red base.
    repair: Card | None = None
    vault_busy: str | None = None
    remedies: Remedies = field(default_factory=Remedies)


def situation(vault: Vault, journal: Journal, config: Config, board: Board, vault_busy: str | None = None) -> Situation:
    places, now = views.places(journal), time.time()
    postponed = {
        event.ticket: event
        for entry in journal.entries([Postponed], last=500)
        if isinstance(event := entry.event, Postponed) and event.ticket
        if entry.seq > (places.get(event.ticket, views.BoardPlace()).seq or 0)
    }
    ready = (card.id for card in board.cards if card.lane == Lane.READY and card.id in places)
    waiting = views.unsettled(journal)
    wanted = frozenset(wanted_specs(journal))
    stacks, repair = stacks_in(journal, board, config.clock.stack, waiting), current_repair(journal, board)
    return Situation(
        board=board,
        config=config,
        places=places,
        postponed={
            ticket: event for ticket, event in postponed.items() if event.until > now and event.config == config.digest
        },
        begun=frozenset(ticket for ticket in ready if ticket and journal.latest(Built, ticket)),
        stacks=stacks,
        stacked=frozenset(
            card.id for card in board.cards if card.lane == Lane.BUILDING and is_stacked(journal, board, card)
        ),
        rushed=rushed_tickets(journal, board) | wanted,
        wanted=wanted,
        decided={request.id: request.progress for request in waiting if request.state == "decided"}
        | held_landings(journal),
        conflicted_notes=notes_in_conflict(journal),
        decisions=decisions_in(vault) if any(card.decision for card in board.cards) else DecisionNotes([]),
        wrong_causes=wrong_causes(journal, board),
        in_hours=in_working_hours(config.clock, now),
        halt=_halt(journal, config),
        red=why_builds_wait(journal, repair, stacks, config.product.base),
        repair=repair,
        vault_busy=vault_busy,
    )


def day_cause(journal: Journal, config: Config) -> str:
    """The cause of the request for today's budget. It changes with the day and the limits, which ends the wait."""
    today = budget_state(journal, config, "day")
    return f"spend:day:{today.key}:{today.usd}:{today.tokens}"


def spend_cause(config: Config, more: Allowance) -> str:
    """The cause of the request for any other budget. It changes with the configured limits, which ends the wait."""
    limits = (getattr(config.budget, f"{more.scope}_{unit}") for unit in ("usd", "tokens"))
    return f"spend:{more.key}:{':'.join(map(str, limits))}"


def hold(card: Card, now: Situation, running: Sequence[Card] = ()) -> str | None:
    """Why the line does not start on a ticket; None if it may."""
    if card.problem or card.id is None:
        return card.problem or "it has no id yet; the next wake-up gives it one"
    barred = now.decisions.bars(card.decision) if card.decision and card.lane != Lane.DROPPED else None
    if card.decision and card.lane in (Lane.IDEA, Lane.READY) and now.decisions.lacks(card.decision):
        barred = f"its decision {card.decision} does not exist; edit {card.path}"
    if card.lane in (Lane.BACKLOG, Lane.IDEA, Lane.READY):
        barred = barred or now.wrong_causes.get(card.id)
    if parts := now.board.parts(card):
        return f"it is a feature, with {progress_in(parts)}"
    if card.lane not in WORKED:
        return "; ".join(filter(None, [_why_not_worked(card, now), barred]))
    return barred or _held_up(card, now, running)


def _held_up(card: Card, now: Situation, running: Sequence[Card]) -> str | None:
    if now.places.get(card.id or "", views.BoardPlace()).lane == Lane.DONE:
        return "it was merged, and its note has been changed since; the next wake-up looks at that"
    if reason := held_by_feature(now.board, card):
        return reason
    if obstacle := _waits_for_earlier(card, now):
        return obstacle
    if card.path in now.conflicted_notes:
        return f"its note has two versions ({now.conflicted_notes[card.path]})"
    if now.halt:
        return now.halt
    if later := now.postponed.get(card.id or ""):
        return f"{later.reason} It is tried again from {datetime.fromtimestamp(later.until):%H:%M:%S}."
    needs_green = card.lane != Lane.IDEA and REPAIR not in card.labels
    if now.red and needs_green and not can_build_on(now.repair, now.stacks, card):
        return now.red
    if card.lane != Lane.BUILDING and card.id not in now.rushed and (reason := _reason_not_to_start(card, now)):
        return reason
    if card.lane == Lane.READY and now.postponed:
        held_up = [
            ticket.id or "" for ticket in map(now.board.get, now.postponed) if ticket and ticket.lane == Lane.BUILDING
        ]
        if held_up and len({*held_up, *(ticket.id for ticket in running)}) >= now.config.clock.parallel:
            return f"it waits for {', '.join(held_up)} to get going again"
    if card.lane != Lane.IDEA:
        for other in running:
            if (
                other.id != card.id
                and other.lane == Lane.BUILDING
                and (shared := _shared_path(card.files, other.files))
            ):
                return f"it takes turns with {other.id}, which also changes {shared}"
    return None


def _waits_for_earlier(card: Card, now: Situation) -> str | None:
    if card.id in now.wanted:
        # It is planned before the tickets that it comes after are built, but not before they have their specs.
        earlier = (other for other in now.board.awaited(card) if other.id in now.wanted and _lacks_spec(other, now))
        return next((f"it waits for the spec of {other.id}" for other in earlier), None)
    can_wait = card.lane != Lane.BUILDING or now.stacks.limit or card.id in now.stacked
    return now.stacks.obstacle(card) if can_wait else None


def _lacks_spec(card: Card, now: Situation) -> bool:
    place = now.places.get(card.id or "", views.BoardPlace())
    return (place.source if card.lane == Lane.BLOCKED else card.lane) == Lane.IDEA


def _reason_not_to_start(card: Card, now: Situation) -> str | None:
    if not now.in_hours:
        return f"it is outside the working hours, {now.config.clock.hours}"
    # Rework, repairs of a red base and tickets that are stacked on other work are exempt from `max_waiting`.
    joins_stack = any(REPAIR not in other.labels for other in now.board.awaited(card))
    is_new = card.id not in now.begun and not (now.red and REPAIR in card.labels) and not joins_stack
    if is_new and now.stacks.count >= now.config.clock.max_waiting:
        return f"{now.stacks.count} merges wait for you, which is clock.max_waiting"
    return None


def rushed_tickets(journal: Journal, board: Board) -> frozenset[str]:
    """The tickets that the operator asked to run now, singly or as a feature, until they reach review or go idle."""
    rushed = set()
    for entry in journal.entries([RunNow], last=50):
        asked = board.get(entry.event.ticket)
        for card in (board.parts(asked) or [asked]) if asked else ():
            moves = journal.events(TicketMoved, ticket=card.id, after=entry.seq) if card.lane in WORKED else None
            if moves is not None and not any(move.target in (Lane.REVIEW, *IDLE) for move in moves):
                rushed.add(card.id or "")
    return frozenset(rushed)


def queue(now: Situation) -> list[Card]:
    """The tickets in the lanes that agents work in, in the order in which the engine starts them."""
    cards = [card for card in now.board.cards if card.lane in WORKED and not now.board.parts(card)]
    return sorted(
        cards,
        key=lambda card: (
            card.id not in now.wanted,
            card.id not in now.rushed,
            PRIORITIES.index(card.priority),
            WORKED.index(Lane(card.lane or "")),
            card.order,
        ),
    )


def _halt(journal: Journal, config: Config) -> str | None:
    if pause := views.pause(journal):
        return f"the line is paused{': ' + pause.reason if pause.reason else ''}"
    for request in views.requests(journal, cause=day_cause(journal, config)):
        if request.outcome != "void":
            return f"today's budget is reached ({request.id})"
    return None


def _why_not_worked(card: Card, now: Situation) -> str:
    place = now.places.get(card.id or "", views.BoardPlace())
    if card.lane == Lane.BACKLOG:
        return f"no agent works in the backlog; {now.remedies.move(card.id or '', Lane.IDEA)} starts it"
    if card.lane not in WAITING:
        return f"it is {card.lane}"
    if place.lane == card.lane and place.request:
        return now.decided.get(place.request, f"it waits for you: {place.request}")
    remedy = now.remedies.move(card.id or "", Lane.READY)
    return f"it was put in {card.lane} by hand and has no request; {remedy} runs it"


def _shared_path(ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    def covers(pattern: str, path: str) -> bool:
        return could_match(pattern, path) or path.startswith(pattern.rstrip("/") + "/")

    return next((own for own in ours for other in theirs if covers(own, other) or covers(other, own)), None)
