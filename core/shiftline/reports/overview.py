"""What happened since the operator's last visit, and how much work each request holds up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.journal import totals, views
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.requests.types import type_of
from shiftline.vault.board import Board
from shiftline.vault.lane import IDLE, Lane


@dataclass(frozen=True)
class Digest:
    """What has happened `since` a time. `blocked` counts the tickets that were blocked since then, and still are."""

    since: float
    merged: int
    by_rule: int
    blocked: int
    spend: views.Spend


def digest_of(journal: Journal, since: float) -> Digest:
    before = journal.last_before(since)
    merged, by_rule = totals.merges_after(journal, before)
    return Digest(since, merged, by_rule, totals.blocked_after(journal, before), views.spend(journal, since=since))


def work_freed(journal: Journal, board: Board, requests: Sequence[Request]) -> dict[str, int]:
    """How many tickets each request holds up, directly or through `after`."""
    followers, waiting = defaultdict(list), defaultdict(set)
    for card in board.cards:
        for name in card.after if card.lane not in IDLE else ():
            followers[name].append(card.id or "")
    for ticket, waits_on in views.tickets_in(journal, Lane.BLOCKED, Lane.REVIEW).items():
        waiting[waits_on].add(ticket)
    freed = {}
    for request in requests:
        tickets = waiting[request.id]
        if lanes := type_of(request).stops_lanes:
            tickets |= {card.id for card in board.cards if card.id and card.lane in lanes}
        pending = list(tickets)
        for name in pending:
            pending += (new := set(followers.get(name, ())) - tickets)
            tickets |= new
        freed[request.id] = len(tickets)
    return freed
