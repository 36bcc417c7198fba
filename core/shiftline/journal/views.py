"""The bus, requests, runs, lanes and spend, as the events add up to them."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from shiftline.journal.events import Outcome, PauseSet, PullSeen, RequestOpened, TicketMoving, Verdict
from shiftline.journal.store import Journal


@dataclass(frozen=True)
class BusLine:
    seq: int
    at: float
    ticket: str | None
    sender: str
    recipient: str | None
    text: str


@dataclass(frozen=True)
class Request:
    """`reply` is what the operator wrote, and `result` what came of their decision."""

    id: str
    at: float
    ticket: str | None
    asks: RequestOpened
    state: Literal["open", "decided", "closed"]
    verdict: Verdict | None
    reply: str
    outcome: Outcome | None
    result: str
    pull: PullSeen | None = None

    @property
    def progress(self) -> str:
        """What to say of one that is decided and not yet closed."""
        merging = self.asks.kind == "merge" and self.verdict == "approved"
        return f"{self.id} is {self.verdict}, and being {'checked and merged' if merging else 'carried out'}"


@dataclass(frozen=True)
class Run:
    id: str
    seq: int
    started: float
    ticket: str
    agent: str
    model: str
    base: str
    digest: str
    state: Literal["running", "suspended", "handed off", "failed", "stopped"]
    doing: str
    since: float

    @property
    def live(self) -> bool:
        return self.state in ("running", "suspended")


@dataclass(frozen=True)
class Place:
    """Where the line last saw a ticket. `seq` changes with every move; `moving` is a move that was begun."""

    lane: str | None = None
    seq: int | None = None
    source: str | None = None
    request: str | None = None
    moving: TicketMoving | None = None


@dataclass(frozen=True)
class Spend:
    """`usd` covers priced calls only, and counts an unsettled call at its reservation."""

    usd: float
    calls: int
    unpriced_calls: int
    unpriced_tokens: int
    input_tokens: int
    cache_read_tokens: int
    output_tokens: int


def bus(
    journal: Journal, *, ticket: str | None = None, sender: str | None = None, after: int = 0, last: int = -1
) -> list[BusLine]:
    where, values = _matching(ticket=ticket, sender=sender)
    rows = journal.query(f"SELECT * FROM bus WHERE {where} AND seq > ? ORDER BY seq DESC LIMIT ?", *values, after, last)
    return [BusLine(**row) for row in reversed(rows)]


def requests(journal: Journal, **equal: str) -> list[Request]:
    """Requests by `id`, `state`, `ticket` or `cause`, oldest first."""
    where, values = _matching(**equal)
    return [_request(row) for row in journal.query(f"SELECT * FROM requests WHERE {where} ORDER BY seq", *values)]


def unsettled(journal: Journal, **equal: str) -> list[Request]:
    """Requests that are open, or decided and not yet carried out."""
    return requests(journal, state="open", **equal) + requests(journal, state="decided", **equal)


def disputed(journal: Journal) -> dict[str, str]:
    """The notes that have two versions, each with the request about it."""
    return {copy.path: request.id for request in unsettled(journal) for copy in request.asks.copies}


def decided(journal: Journal) -> list[Request]:
    """Decisions to carry out, in the order in which they were made."""
    return [_request(row) for row in journal.query("SELECT * FROM requests WHERE state = 'decided' ORDER BY decided")]


def runs(journal: Journal, *, last: int = -1, **equal: str) -> list[Run]:
    """Runs by `id`, `state` or `ticket`, oldest first."""
    where, values = _matching(**equal)
    rows = journal.query(f"SELECT * FROM runs WHERE {where} ORDER BY seq DESC LIMIT ?", *values, last)
    return [Run(**row) for row in reversed(rows)]


def places(journal: Journal, ticket: str | None = None) -> dict[str, Place]:
    where, values = _matching(ticket=ticket)
    return {
        row["ticket"]: Place(
            row["lane"],
            row["seq"],
            row["source"],
            row["request"],
            TicketMoving.model_validate_json(row["moving"]) if row["moving"] else None,
        )
        for row in journal.query(f"SELECT * FROM lanes WHERE {where}", *values)
    }


def place(journal: Journal, ticket: str) -> Place:
    return places(journal, ticket).get(ticket, Place())


def spend(journal: Journal, *, since: float = 0, **equal: str) -> Spend:
    """What calls cost, by `ticket` or `run`."""
    where, values = _matching(**equal)
    row = journal.query(
        f"""SELECT total(usd), count(*), count(*) - count(usd), total(CASE WHEN usd IS NULL THEN tokens END),
            total(input_tokens), total(cache_read_tokens), total(output_tokens) FROM calls WHERE {where} AND at >= ?""",
        *values,
        since,
    )[0]
    return Spend(round(row[0], 9), *map(int, row[1:]))


def spend_by_ticket(journal: Journal) -> dict[str, tuple[float, int]]:
    """Each ticket's dollars, and its calls at an unknown price."""
    rows = journal.query("SELECT ticket, total(usd), count(*) - count(usd) FROM calls GROUP BY ticket")
    return {row[0]: (row[1], row[2]) for row in rows}


def reserved(journal: Journal) -> float:
    """The part of the spend that is only held for calls in flight."""
    sql = """SELECT total(usd) FROM runs JOIN calls ON calls.run = runs.id
        WHERE state = 'running' AND NOT settled AND calls.at >= runs.since"""
    return float(journal.query(sql)[0][0])


def pull_of(journal: Journal, request: Request) -> PullSeen | None:
    seen = journal.latest(PullSeen, request.ticket) if request.asks.evidence else None
    return seen if seen and seen.request == request.id else None


def pause(journal: Journal) -> PauseSet | None:
    """The pause in force, if any."""
    latest = journal.latest(PauseSet)
    return latest if latest and latest.paused else None


def next_id(journal: Journal, table: Literal["requests", "runs"], prefix: str) -> str:
    """Call inside the transaction that uses the id."""
    return f"{prefix}-{journal.query(f'SELECT coalesce(max(rowid), 0) + 1 FROM {table}')[0][0]}"


def _matching(**equal: str | None) -> tuple[str, list[str]]:
    given = {column: value for column, value in equal.items() if value is not None}
    return " AND ".join(f"{column} = ?" for column in given) or "1", list(given.values())


def _request(row: sqlite3.Row) -> Request:
    columns = ("id", "at", "ticket", "state", "verdict", "reply", "outcome", "result")
    return Request(asks=RequestOpened.model_validate_json(row["opened"]), **{name: row[name] for name in columns})
