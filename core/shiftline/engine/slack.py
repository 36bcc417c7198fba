"""How long the engine's work may be delayed, which decides whether its model calls use the slow tier."""

import math
import time

from shiftline.config import Config
from shiftline.engine.cron import seconds_of_work_left
from shiftline.engine.queue import rushed_tickets
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Built, SentBack
from shiftline.journal.held import wanted_specs
from shiftline.journal.store import Journal
from shiftline.vault.board import Board
from shiftline.vault.lane import WORKED, Lane
from shiftline.vault.store import Vault

# The time that is kept for a ticket on the standard tier.
_TICKET_SECONDS = 1800


def slack(vault: Vault, journal: Journal, config: Config, ticket: str | None) -> float:
    """The seconds that the working hours have to spare, or 0 if a person waits for this work."""
    board = vault.board()
    if _is_awaited(journal, board, ticket):
        return 0
    rounds = math.ceil(_tickets_to_do(board, config) / config.clock.parallel)
    return max(0, seconds_of_work_left(config.clock, time.time()) - rounds * _TICKET_SECONDS)


def _is_awaited(journal: Journal, board: Board, ticket: str | None) -> bool:
    """A person waits for a spec or a ticket that they want now, and for the check of their own commits."""
    if ticket is None:
        # An approved change may wait for a review against a new rule, which belongs to no ticket.
        return any(request.merge and request.verdict == "approved" for request in views.decided(journal))
    steps = (entry.event for entry in journal.entries([Built, SentBack], ticket=ticket, last=1))
    is_theirs = any(isinstance(step, Built) and step.by == OPERATOR for step in steps)
    return is_theirs or ticket in wanted_specs(journal) or ticket in rushed_tickets(journal, board)


def _tickets_to_do(board: Board, config: Config) -> int:
    """Unless a rule merges some of them, the night ends when `max_waiting` changes wait."""
    lanes = [card.lane for card in board.cards if card.lane in (*WORKED, Lane.REVIEW) and not board.parts(card)]
    waiting = lanes.count(Lane.REVIEW)
    if any(rule.enabled for rule in config.auto_merge):
        return len(lanes) - waiting
    return min(len(lanes) - waiting, max(config.clock.max_waiting - waiting, lanes.count(Lane.BUILDING)))
