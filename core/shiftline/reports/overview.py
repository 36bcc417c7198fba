"""What the operator wants to know on sitting down: what happened meanwhile, and what to decide first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.lane import IDLE
from shiftline.requests.request_type import type_of
from shiftline.vault.board import Board


@dataclass(frozen=True)
class Digest:
    """`blocked` are the tickets that became so since then, and still are."""

    since: float
    merged: int
    by_rule: int
    blocked: int
    spend: views.Spend


def digest_of(journal: Journal, since: float) -> Digest:
    before = journal.last_before(since)
    sql = "SELECT count(*), count(json_extract(data, '$.rule')) FROM events WHERE type = 'Merged' AND seq > ?"
    merged, by_rule = journal.query(sql, before)[0]
    sql = "SELECT count(*) FROM lanes WHERE lane = 'blocked' AND seq > ?"
    return Digest(since, merged, by_rule, journal.query(sql, before)[0][0], views.spend(journal, since=since))


def work_freed(journal: Journal, board: Board, requests: Sequence[Request]) -> dict[str, int]:
    """For each request, the tickets that wait on it, and all that come after those."""
    followers, waiting = defaultdict(list), defaultdict(set)
    for card in board.cards:
        for name in card.after if card.lane not in IDLE else ():
            followers[name].append(card.id)
    for ticket, request in journal.query("SELECT ticket, request FROM lanes WHERE lane IN ('blocked', 'review')"):
        waiting[request].add(ticket)
    freed = {}
    for request in requests:
        tickets = waiting[request.id]
        if lanes := type_of(request.asks).stops_lanes:
            tickets |= {card.id for card in board.cards if card.lane in lanes}
        pending = list(tickets)
        for name in pending:
            pending += (new := set(followers.get(name, ())) - tickets)
            tickets |= new
        freed[request.id] = len(tickets)
    return freed
