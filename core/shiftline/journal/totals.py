"""Counts and sums over periods of the journal, which the reports are made from."""

import math
from dataclasses import dataclass

from shiftline.journal.events import Verdict
from shiftline.journal.evidence import ChangeKind, Kinds
from shiftline.journal.store import Journal
from shiftline.journal.views import IS_MERGE


@dataclass(frozen=True)
class TicketCalls:
    """One ticket's model calls in a period. `usd` covers the priced ones."""

    ticket: str | None
    usd: float
    unpriced: int
    input_tokens: int
    cache_read_tokens: int


@dataclass(frozen=True)
class FirstDecision:
    at: float
    verdict: Verdict | None
    seconds_waited: float


def calls_by_ticket(journal: Journal, since: float, until: float) -> list[TicketCalls]:
    sql = """SELECT ticket, total(usd), count(*) - count(usd), coalesce(sum(input_tokens), 0),
        coalesce(sum(cache_read_tokens), 0) FROM calls WHERE at >= ? AND at < ? GROUP BY ticket"""
    return [TicketCalls(*row) for row in journal.query(sql, since, until)]


def ticket_cost(journal: Journal, ticket: str | None, after: float, until: float) -> float | None:
    """The dollars that a ticket cost between two moments, or None if the price of a call is unknown."""
    sql = "SELECT total(usd), count(*) - count(usd) FROM calls WHERE ticket = ? AND at > ? AND at <= ?"
    usd, unpriced = journal.query(sql, ticket, after, until)[0]
    return None if unpriced else float(usd)


def flex_totals(journal: Journal, since: float, until: float) -> tuple[int, int, float, int, float]:
    """A period's calls, those of them on flex, the dollars that saved, and the tokens and dollars of its misses."""
    sql = """SELECT count(*), total(flex), total(saved_usd), total(missed_tokens), total(missed_usd)
        FROM calls WHERE at >= ? AND at < ?"""
    calls, flex, saved, tokens, missed = journal.query(sql, since, until)[0]
    return calls, int(flex), round(saved, 6), int(tokens), round(missed, 6)


def models_used(journal: Journal, ticket: str | None, after: float, until: float = math.inf) -> dict[str, list[str]]:
    """The models that each agent or errand called on a ticket between two moments, in the order of first use."""
    # Only the program of an outside agent is named, since its arguments may be private.
    sql = """SELECT iif(errand = '', agent, errand) AS worker, calls.model, runs.model LIKE 'outside: %'
        FROM calls JOIN runs ON runs.id = run
        WHERE calls.ticket = ? AND at > ? AND at <= ? GROUP BY worker, calls.model ORDER BY min(at)"""
    models: dict[str, list[str]] = {}
    for worker, model, is_outside in journal.query(sql, ticket, after, until):
        models.setdefault(worker, []).append(f"outside: {_program_in(model)}" if is_outside else model)
    return models


def _program_in(command: str) -> str:
    words = [word for word in command.split() if "=" not in word]
    return words[0].rpartition("/")[2] if words else "agent"


def kind_of_request(journal: Journal, request: str) -> ChangeKind:
    """The strictest kind of a merge request's change, without reading all of its evidence."""
    sql = "SELECT key FROM requests, json_each(opened, '$.evidence.kinds.files') WHERE requests.id = ?"
    return Kinds(files={kind: [] for (kind,) in journal.query(sql, request)}).names[0]


def merge_decisions(journal: Journal, since: float, until: float) -> list[FirstDecision]:
    """The merge requests that a person first decided in a period."""
    sql = f"""SELECT min(events.at), verdict, min(events.at) - requests.at
        FROM events JOIN requests ON id = json_extract(data, '$.request')
        WHERE events.type = 'RequestDecided' AND {IS_MERGE} AND json_extract(data, '$.rule') IS NULL
        GROUP BY id HAVING min(events.at) >= ? AND min(events.at) < ?"""
    return [FirstDecision(*row) for row in journal.query(sql, since, until)]


def looks(journal: Journal, since: float, until: float) -> list[tuple[float, float]]:
    """When the operator had a request on screen in a period, and for how many seconds."""
    sql = "SELECT at, json_extract(data, '$.seconds') FROM events WHERE type = 'Viewed' AND at >= ? AND at < ?"
    return [(at, seconds or 0) for at, seconds in journal.query(sql, since, until)]


def merges_after(journal: Journal, seq: int) -> tuple[int, int]:
    """How many merges came after an event, and how many of those a rule made."""
    sql = "SELECT count(*), count(json_extract(data, '$.rule')) FROM events WHERE type = 'Merged' AND seq > ?"
    merged, by_rule = journal.query(sql, seq)[0]
    return merged, by_rule


def blocked_after(journal: Journal, seq: int) -> int:
    """How many tickets were blocked after an event, and still are."""
    return int(journal.query("SELECT count(*) FROM lanes WHERE lane = 'blocked' AND seq > ?", seq)[0][0])
