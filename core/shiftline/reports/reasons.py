"""What each ticket is doing, or why it is not, in a sentence."""

import time
from collections.abc import Sequence
from dataclasses import replace

from shiftline.amounts import first_few
from shiftline.config import Config
from shiftline.engine import lock
from shiftline.engine import queue as schedule
from shiftline.engine.remedies import Remedies
from shiftline.journal import views
from shiftline.journal.events import Built, EngineStarted, Event, SentBack, TicketMoved
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.check import Checked
from shiftline.journal.results.examine import Examined
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.results.review import Reviewed
from shiftline.journal.store import Journal
from shiftline.pipeline.own_edit import standing_approval
from shiftline.pipeline.progress import Progress, progress_of
from shiftline.vault.board import Board
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


def reasons(
    vault: Vault,
    journal: Journal,
    config: Config,
    on_duty: bool,
    names: Sequence[str] | None,
    board: Board,
    remedies: Remedies,
) -> dict[str, str]:
    now = replace(schedule.situation(vault, journal, config, board), remedies=remedies)
    is_working = on_duty or bool(now.wanted and lock.is_held(vault.private / lock.ENGINE))
    runs = {run.ticket: run for run in views.runs(journal, state="running")} if is_working else {}
    running = [card for card in map(board.get, runs) if card]
    building = (card for card in board.cards if card.lane == Lane.BUILDING and card.id not in runs)
    between_runs = [card for card in building if is_working and not schedule.hold(card, now, running)]
    found = {}
    for card in schedule.queue(now) if names is None else map(board.find, names):
        if run := runs.get(card.id or ""):
            reason = f"the {run.agent} is on it ({run.id})"
        elif held := schedule.hold(card, now, running):
            reason = held
        elif not (on_duty or (is_working and card.id in now.wanted)):
            reason = f"the engine is stopped; {remedies.start}"
        elif card.lane == Lane.BUILDING:
            reason = _turn(card, now, running) or _step(config, progress_of(journal, card.id or ""))
        else:
            reason = _turn(card, now, [*running, *between_runs]) or "it is about to start"
        is_approved = card.lane == Lane.BUILDING and card.id and standing_approval(journal, card.id)
        found[card.id or card.path] = f"approved, merges when green; {reason}" if is_approved else reason
    return found


def step_started(journal: Journal, ticket: str) -> float:
    results = [kind for kind in Event.types.values() if issubclass(kind, StageFinished)]
    steps = journal.entries([TicketMoved, Built, SentBack, *results], ticket=ticket, last=1)
    return max((entry.at for entry in [*steps, *journal.entries([EngineStarted], last=1)]), default=time.time())


def _turn(card: Card, now: schedule.Situation, busy: Sequence[Card]) -> str | None:
    """What the ticket waits for, if the `busy` tickets take every place. Wanted specs have places of their own."""
    others = [other.id or "" for other in busy if (other.id in now.wanted) == (card.id in now.wanted)]
    if len(others) < now.config.clock.parallel:
        return None
    return f"it waits for its turn, since the line is busy with {first_few(others)}"


def _step(config: Config, done: Progress) -> str:
    if not done.built:
        return "it is being prepared for the developer"
    if done.find(Measured) and not done.find(Browsed) and config.browser:
        return "its pages are being opened in the browser"
    if done.find(Reviewed) and not done.find(Examined):
        return "it is being tried on the base, and without each of its hunks"
    if done.find(Reviewed) and (config.live.staging or config.live.preview):
        return "it waits for staging and its preview"
    return "it waits for its checks" if not done.find(Checked) else "its change is being checked"
