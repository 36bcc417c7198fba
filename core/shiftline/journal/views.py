"""Read-only queries over the journal: the bus, requests, runs, lanes and spend."""

import sqlite3
import time
from dataclasses import dataclass
from typing import Literal, TypeVar

from shiftline.journal.edits import Drafted
from shiftline.journal.events import (
    THINKING,
    THINKING_ON_FLEX,
    ActionEnded,
    ActionStarted,
    Built,
    Landing,
    LandingMissed,
    Merged,
    Outcome,
    PauseSet,
    PullSeen,
    RequestDecided,
    RequestOpened,
    TicketMoved,
    TicketMoving,
    Verdict,
    Viewed,
)
from shiftline.journal.merge_payload import MergePayload
from shiftline.journal.store import Journal
from shiftline.roles import Role, role_named

# Conditions on the table `requests`.
IS_MERGE = "type_name = 'merge'"
_IS_REVERT = "type_name IN ('revert', 'undo_migration')"

# A request that was on screen for a shorter time than this counts as not seen.
_GLANCE_SECONDS = 5

T = TypeVar("T", bound=RequestOpened)

_DECISION = "FROM events WHERE events.seq = decided AND verdict IS NOT NULL"
# A ticket's draw holds for the request that it was made for, and for later ones up to the merge.
_SPOT_CHECK = f"""{IS_MERGE} AND (SELECT json_extract(data, '$.chosen') FROM events
    WHERE events.ticket = requests.ticket AND type IN ('SpotCheckDrawn', 'Merged')
    AND (events.seq < requests.seq OR type != 'Merged' AND json_extract(data, '$.request') = id)
    ORDER BY events.seq DESC LIMIT 1)"""
_REQUESTS = f"""SELECT *, (SELECT at {_DECISION}) AS decided_at, {_SPOT_CHECK} AS spot_check,
    (SELECT coalesce('rule ' || json_extract(data, '$.rule'), json_extract(data, '$.by')) {_DECISION}) AS decided_by
    FROM requests"""


@dataclass(frozen=True)
class BusLine:
    seq: int
    at: float
    ticket: str | None
    sender: str
    recipient: str | None
    text: str
    # The person behind the sender `operator`, where that is known.
    name: str = ""


@dataclass(frozen=True)
class Request:
    """A request and its state. `reply` is what the operator wrote, and `result` what came of their decision.

    `stacked_on` is the unmerged ticket that its change is built on. Like `pull` and `ticket_title`, it is filled in for
    front ends. `decided_by` is a person's name, or "rule" and a standing rule's name. With `spot_check`, a rule left
    it to the operator by a random draw. With `has_draft`, the operator has an edit of it that is not sent yet.
    """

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
    stacked_on: str | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    ticket_title: str = ""
    spot_check: bool = False
    has_draft: bool = False

    def as_type(self, request_type: type[T]) -> T | None:
        """What it asks, with its typed payload. None if the request is of another type."""
        if self.asks.type_name != request_type.model_fields["type_name"].default:
            return None
        return request_type.model_validate(dict(self.asks))

    @property
    def merge(self) -> MergePayload | None:
        """Its payload, if it asks to merge a ticket's change."""
        return self.asks if isinstance(self.asks, MergePayload) else None

    @property
    def eligible(self) -> bool | None:
        """Whether a rule could merge its change. None if it is no merge, or an earlier release opened it."""
        return self.merge.eligible if self.merge else None

    @property
    def progress(self) -> str:
        """The status text of a request that is decided and not yet closed."""
        merging = self.merge and self.verdict == "approved"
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
    def role(self) -> Role:
        return role_named(self.agent)

    @property
    def live(self) -> bool:
        return self.state in ("running", "suspended")

    @property
    def activity(self) -> str:
        """What it is `doing`, or how long it has waited if that is a slow model call."""
        minutes = int(time.time() - self.since) // 60
        if self.state != "running" or self.doing not in (THINKING, THINKING_ON_FLEX) or minutes < 1:
            return self.doing
        return f"no reply for {minutes} min" + (" (flex)" if self.doing == THINKING_ON_FLEX else "")


@dataclass(frozen=True)
class BoardPlace:
    """Where the line last saw a ticket. `seq` changes with every move; `moving` is a move that was begun."""

    lane: str | None = None
    seq: int | None = None
    source: str | None = None
    request: str | None = None
    moving: TicketMoving | None = None


@dataclass(frozen=True)
class Spend:
    """The totals of some model calls. `usd` covers priced calls only, and counts unsettled ones as reserved."""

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
    name = "SELECT coalesce(json_extract(data, '$.name'), '') FROM events WHERE events.seq = bus.seq"
    sql = f"SELECT *, ({name}) AS name FROM bus WHERE {where} AND seq > ? ORDER BY seq DESC LIMIT ?"
    rows = journal.query(sql, *values, after, last)
    return [BusLine(**row) for row in reversed(rows)]


def requests(journal: Journal, **equal: str) -> list[Request]:
    """Requests by `id`, `state`, `ticket`, `type_name` or `cause`, oldest first."""
    where, values = _matching(**equal)
    return [_request(row) for row in journal.query(f"{_REQUESTS} WHERE {where} ORDER BY seq", *values)]


def request(journal: Journal, request_id: str) -> Request:
    """A request that is known to exist, as it is now."""
    return requests(journal, id=request_id)[0]


def decided_at(journal: Journal, request_id: str) -> int:
    """The number of the event that recorded the latest decision on a request."""
    return int(journal.query("SELECT coalesce(decided, 0) FROM requests WHERE id = ?", request_id)[0][0])


def deciding_rule(journal: Journal, request: Request) -> str | None:
    decisions = decisions_on(journal, request)
    return decisions[-1].rule if decisions else None


def decisions_on(journal: Journal, request: Request) -> list[RequestDecided]:
    return [event for event in journal.events(RequestDecided, ticket=request.ticket) if event.request == request.id]


def is_landing(journal: Journal, request: Request) -> bool:
    """Whether the request's commit is being put on the base. From then on it is too late to call it off."""
    if request.state != "decided":
        return False
    entries = journal.entries([Landing, LandingMissed], ticket=request.ticket, after=decided_at(journal, request.id))
    own = [entry.event for entry in entries if vars(entry.event)["request"] == request.id]
    return bool(own) and isinstance(own[-1], Landing)


def actions_under_way(journal: Journal) -> list[str]:
    """The requests whose commands have begun and not ended."""
    ended = {event.request for event in journal.events(ActionEnded)}
    return [started.request for started in journal.events(ActionStarted) if started.request not in ended]


def merge_requests(journal: Journal, **equal: str) -> list[Request]:
    """As `requests`, but only those that ask to merge a ticket's change."""
    return requests(journal, type_name="merge", **equal)


def looked_at(journal: Journal, ticket: str | None) -> set[str]:
    """The ids of the ticket's requests that were shown for more than a glance."""
    shown = journal.events(Viewed, ticket=ticket)
    return {event.request for event in shown if event.seconds is None or event.seconds >= _GLANCE_SECONDS}


def draft(journal: Journal, ticket: str) -> Drafted | None:
    """The operator's unsent edit of a ticket's change. A merge ends it."""
    events = (entry.event for entry in journal.entries([Drafted, Merged], ticket=ticket, last=1))
    return next((event for event in events if isinstance(event, Drafted) and event.commit), None)


def last_merge_requests(journal: Journal, count: int) -> list[Request]:
    """The newest merge requests, oldest first."""
    newest = f"SELECT id FROM requests WHERE {IS_MERGE} ORDER BY seq DESC LIMIT ?"
    return list(map(_request, journal.query(f"{_REQUESTS} WHERE id IN ({newest}) ORDER BY seq", count)))


def merge_request_ids(journal: Journal, ticket: str | None = None) -> set[str]:
    where, values = _matching(ticket=ticket)
    return {row[0] for row in journal.query(f"SELECT id FROM requests WHERE {where} AND {IS_MERGE}", *values)}


def last_tickets_in_review(journal: Journal, count: int) -> list[str]:
    """The tickets of the newest merge requests."""
    sql = f"SELECT ticket FROM requests WHERE {IS_MERGE} GROUP BY ticket ORDER BY max(seq) DESC LIMIT ?"
    return [row[0] for row in journal.query(sql, count)]


def rule_catches(journal: Journal) -> dict[str, list[str]]:
    """The tickets in which each of the operator's rules was found broken, by its path."""
    sql = """SELECT json_extract(value, '$.rule'), ticket FROM events, json_each(events.data, '$.rules')
        WHERE events.type IN ('RulesChecked', 'Reviewed') AND json_extract(value, '$.state') = 'broken' ORDER BY seq"""
    found: dict[str, list[str]] = {}
    for rule, ticket in dict.fromkeys(map(tuple, journal.query(sql))):
        found.setdefault(rule, []).append(ticket)
    return found


def pending_landings(journal: Journal) -> list[tuple[str, str | None, str | None]]:
    """The id, commit and target branch of each unsettled merge or revert, without reading its evidence.

    A revert names no branch.
    """
    sql = f"""SELECT id, json_extract(opened, '$.commit'), json_extract(opened, '$.evidence.into') FROM requests
        WHERE state IN ('open', 'decided') AND ({IS_MERGE} OR {_IS_REVERT}) ORDER BY seq"""
    return [(name, commit, into) for name, commit, into in journal.query(sql)]


def unsettled(journal: Journal, **equal: str) -> list[Request]:
    """Requests that are open, or decided and not yet carried out."""
    return requests(journal, state="open", **equal) + requests(journal, state="decided", **equal)


def decided(journal: Journal) -> list[Request]:
    """Decisions to carry out, in the order in which they were made."""
    return [_request(row) for row in journal.query(f"{_REQUESTS} WHERE state = 'decided' ORDER BY decided")]


def history(journal: Journal, last: int = -1) -> list[Request]:
    """The requests that were decided, the newest decision first."""
    rows = journal.query(f"{_REQUESTS} WHERE verdict IS NOT NULL ORDER BY decided DESC LIMIT ?", last)
    return list(map(_request, rows))


def runs(journal: Journal, *, last: int = -1, **equal: str) -> list[Run]:
    """Runs by `id`, `state`, `agent` or `ticket`, oldest first."""
    where, values = _matching(**equal)
    rows = journal.query(f"SELECT * FROM runs WHERE {where} ORDER BY seq DESC LIMIT ?", *values, last)
    return [Run(**row) for row in reversed(rows)]


def run_before(journal: Journal, run: Run) -> str | None:
    """The id of the same agent's previous run."""
    rows = journal.query(
        "SELECT id FROM runs WHERE agent = ? AND seq < ? ORDER BY seq DESC LIMIT 1", run.agent, run.seq
    )
    return str(rows[0][0]) if rows else None


def unremembered_runs(journal: Journal) -> list[Run]:
    """The runs that have ended, and have no episode yet."""
    sql = "SELECT runs.* FROM unremembered CROSS JOIN runs ON id = run"
    return [Run(**row) for row in journal.query(sql)]


def last_used(journal: Journal) -> dict[str, float]:
    """When each note was last given to an agent, by its path."""
    return dict(map(tuple, journal.query("SELECT path, at FROM used")))


def places(journal: Journal, ticket: str | None = None) -> dict[str, BoardPlace]:
    where, values = _matching(ticket=ticket)
    return {
        name: BoardPlace(lane, seq, source, waits_on, TicketMoving.model_validate_json(moving) if moving else None)
        for name, lane, seq, source, waits_on, moving in journal.query(f"SELECT * FROM lanes WHERE {where}", *values)
    }


def place(journal: Journal, ticket: str) -> BoardPlace:
    return places(journal, ticket).get(ticket, BoardPlace())


def tickets_in(journal: Journal, *lanes: str) -> dict[str, str | None]:
    """The tickets in these lanes, each with the request that it waits on."""
    sql = f"SELECT ticket, request FROM lanes WHERE lane IN ({', '.join('?' * len(lanes))})"
    return dict(map(tuple, journal.query(sql, *lanes)))


def moved_at(journal: Journal) -> dict[str | None, float]:
    return dict(map(tuple, journal.query("SELECT lanes.ticket, at FROM lanes JOIN events USING (seq)")))


def lane_at(journal: Journal, run: Run) -> str | None:
    """The lane that a run's ticket was in when the run started."""
    moves = [entry.event for entry in journal.entries([TicketMoved], ticket=run.ticket) if entry.seq < run.seq]
    return moves[-1].target if moves and isinstance(moves[-1], TicketMoved) else None


def builder_of(journal: Journal, commit: str) -> Built | None:
    """The `Built` event of the change that ends at this commit."""
    sql = "SELECT data FROM events WHERE type = 'Built' AND json_extract(data, '$.commit') = ? ORDER BY seq LIMIT 1"
    rows = journal.query(sql, commit)
    return Built.model_validate_json(rows[0][0]) if rows else None


def unwatched_merges(journal: Journal) -> list[Merged]:
    """The merges whose check in production has not finished."""
    sql = """SELECT data FROM events AS merged WHERE type = 'Merged' AND json_extract(data, '$.watched')
        AND NOT EXISTS (SELECT 1 FROM events WHERE ticket = merged.ticket AND type = 'Sighted'
            AND seq > merged.seq AND json_extract(data, '$.commit') = json_extract(merged.data, '$.merge'))"""
    return [Merged.model_validate_json(row[0]) for row in journal.query(sql)]


def spend(journal: Journal, *, since: float = 0, feature: str = "", **equal: str) -> Spend:
    """What calls cost, by `ticket`, `run` or `feature`."""
    where, values = _matching(**equal)
    if feature:
        parts = "SELECT ticket FROM events WHERE type = 'PartOf' AND json_extract(data, '$.feature') = ?"
        where += f" AND (ticket = ? OR ticket IN ({parts}))"
        values += [feature, feature]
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


def reserved(journal: Journal, *, since: float = 0, **equal: str) -> float:
    """The part of the spend that is only held for calls in flight."""
    where, values = _matching(**equal)
    sql = f"""SELECT total(usd) FROM (SELECT usd, at, run, calls.ticket AS ticket FROM runs JOIN calls ON run = runs.id
        WHERE state = 'running' AND NOT settled AND calls.at >= runs.since) WHERE {where} AND at >= ?"""
    return float(journal.query(sql, *values, since)[0][0])


def pull_of(journal: Journal, request: Request) -> PullSeen | None:
    seen = journal.latest(PullSeen, request.ticket) if request.ticket else None
    return seen if seen and seen.request == request.id else None


def pause(journal: Journal) -> PauseSet | None:
    latest = journal.latest(PauseSet)
    return latest if latest and latest.paused else None


def next_id(journal: Journal, table: Literal["requests", "runs"], prefix: str) -> str:
    """The next free id, such as `R-7`. Call inside the transaction that uses it."""
    return f"{prefix}-{journal.query(f'SELECT coalesce(max(rowid), 0) + 1 FROM {table}')[0][0]}"


def _matching(**equal: str | None) -> tuple[str, list[str]]:
    given = {column: value for column, value in equal.items() if value is not None}
    return " AND ".join(f"{column} = ?" for column in given) or "1", list(given.values())


def _request(row: sqlite3.Row) -> Request:
    columns = ("id", "at", "ticket", "state", "verdict", "reply", "outcome", "result", "decided_by", "decided_at")
    asks = (MergePayload if row["type_name"] == "merge" else RequestOpened).model_validate_json(row["opened"])
    return Request(asks=asks, spot_check=bool(row["spot_check"]), **{name: row[name] for name in columns})
