"""What the next wake-ups will do, worked out from the board and the journal. No model is called."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median

from shiftline.config import Config
from shiftline.engine.cron import next_working_moment
from shiftline.engine.queue import Situation, hold, queue, situation
from shiftline.engine.remedies import Remedies
from shiftline.journal import views
from shiftline.journal.costs import further_cost, past_costs
from shiftline.journal.store import Journal
from shiftline.lifecycle.features import progress_in
from shiftline.merging.stacks import Stacks
from shiftline.models.budget import budget_state
from shiftline.repo.change import Change
from shiftline.vault.board import Board
from shiftline.vault.lane import FINISHED, Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


@dataclass(frozen=True)
class Planned:
    """A ticket that will run. `usd` is its likely further cost, and None where the vault has no history."""

    card: Card
    stacked_on: str | None
    usd: float | None


@dataclass(frozen=True)
class Held:
    """A ticket that will not run. `root` is the ticket that holds it up, and `cause` is why that one waits."""

    card: Card
    reason: str
    root: str
    cause: str


@dataclass(frozen=True)
class FeatureBudget:
    card: Card
    progress: str
    spent_usd: float
    cap_usd: float


@dataclass(frozen=True)
class Plan:
    """A forecast, which assumes that each ticket reaches review, that none is split, and that nothing is merged.

    `starts` is when work can next begin. The costs are the median and the highest of the last `history` tickets that
    reached review at a known price.
    """

    starts: float
    on_duty: bool
    runs: list[Planned]
    held: list[Held]
    features: list[FeatureBudget]
    history: int
    median_usd: float | None
    highest_usd: float | None
    day_left_usd: float
    # A warning, if the product's base is behind its upstream.
    stale_base: str = ""

    @property
    def likely_usd(self) -> float | None:
        return None if self.median_usd is None else round(sum(run.usd or 0 for run in self.runs), 9)


def plan_of(vault: Vault, journal: Journal, config: Config, on_duty: bool, stale_base: str, remedies: Remedies) -> Plan:
    board = vault.board()
    present = replace(situation(vault, journal, config, board), remedies=remedies)
    starts = next_working_moment(config.clock, time.time())
    today = budget_state(journal, config, "day")
    is_today = today.key == _day_of(config, starts)
    # The day's budget starts afresh at midnight, and a short wait after an outage is over by then.
    halt = present.halt if is_today or views.pause(journal) else None
    end, order = _simulate(replace(present, in_hours=True, postponed={}, halt=halt))
    spent = views.spend_by_ticket(journal)
    costs = past_costs(journal, spent)
    typical = median(costs) if costs else None
    return Plan(
        starts=starts,
        on_duty=on_duty,
        runs=[
            Planned(card, parent, typical and further_cost(typical, spent.get(card.id or "", (0, 0))[0]))
            for card, parent in order
        ],
        held=[_held(card, end) for card in end.board.cards if _is_left_out(card, end.board)],
        features=[_feature(journal, config, board, card) for card in board.features if card.lane not in FINISHED],
        history=len(costs),
        median_usd=typical,
        highest_usd=max(costs, default=None),
        day_left_usd=max(0.0, today.usd - today.spent.usd) if is_today else today.configured_usd,
        stale_base=stale_base,
    )


def _simulate(now: Situation) -> tuple[Situation, list[tuple[Card, str | None]]]:
    """Ask the scheduler's own rules for the next ticket, put that in review, and ask again."""
    order = []
    while card := next((card for card in queue(now) if card.id not in now.wanted and not hold(card, now)), None):
        name = card.id or ""
        foundation = now.stacks.foundation(card)
        parent = now.stacks.parents(card)[0].id if foundation else None
        order.append((card, parent))
        changes = {**now.stacks.changes, name: Change(foundation or "", name, parent)}
        cards = [replace(other, lane=Lane.REVIEW.value) if other.id == name else other for other in now.board.cards]
        stacks = _carried_over(Stacks(Board(cards), changes, now.stacks.limit, now.stacks.barred))
        places = {**now.places, name: views.BoardPlace(Lane.REVIEW, request="the request that it will make")}
        now = replace(
            now, board=stacks.board, stacks=stacks, places=places, repair=now.repair and stacks.board.get(now.repair.id)
        )
    return now, order


def _carried_over(stacks: Stacks) -> Stacks:
    """The stacks with each change moved onto its parent's latest head, as the line would move it."""
    changes = {
        ticket: replace(change, base=parent.head) if (parent := stacks.changes.get(change.parent or "")) else change
        for ticket, change in stacks.changes.items()
    }
    return replace(stacks, changes=changes)


def _is_left_out(card: Card, board: Board) -> bool:
    waits = card.lane not in (*FINISHED, Lane.REVIEW, Lane.BACKLOG) or bool(card.problem)
    return waits and not board.parts(card)


def _held(card: Card, now: Situation) -> Held:
    chain = [card]
    while not chain[-1].problem and chain[-1].lane != Lane.BLOCKED:
        unbuilt = [other for other in now.board.awaited(chain[-1]) if other.lane != Lane.REVIEW and other not in chain]
        if not unbuilt:
            break
        chain.append(unbuilt[0])
    root = chain[-1]
    reason, cause = (hold(one, now) or "it is planned now, and its spec then waits for you" for one in (card, root))
    return Held(card, reason, root.id or root.path, cause)


def _feature(journal: Journal, config: Config, board: Board, card: Card) -> FeatureBudget:
    budget = budget_state(journal, config, "feature", card.id or "")
    return FeatureBudget(card, progress_in(board.parts(card)), budget.spent.usd, budget.usd)


def _day_of(config: Config, moment: float) -> str:
    return datetime.fromtimestamp(moment, config.clock.zone).date().isoformat()
