"""Tables derived from the events. They are updated in each event's transaction, so that views need no replay."""

import sqlite3

from shiftline.journal import events as e

_TABLES = {
    "bus": "seq INTEGER PRIMARY KEY, at, ticket, sender, recipient, text",
    "lanes": "ticket PRIMARY KEY, lane, seq, source, request, moving",
    "requests": """id PRIMARY KEY, seq, at, ticket, type_name, cause, opened,
        state, verdict, reply, decided, outcome, result""",
    "runs": "id PRIMARY KEY, seq, started, ticket, agent, model, base, digest, state, doing, since",
    "calls": """id PRIMARY KEY, at, ticket, run, usd, tokens, input_tokens, cache_read_tokens, output_tokens, settled,
        model, errand, flex, saved_usd, missed_tokens, missed_usd""",
    "unremembered": "run PRIMARY KEY",
    "used": "path PRIMARY KEY, at",
}
_INDEXES = (
    "bus (ticket)", "lanes (lane)", "requests (state)", "requests (cause)", "requests (ticket)",
    "runs (state)", "runs (ticket)", "runs (seq)", "calls (at)", "calls (ticket)", "calls (run)",
)  # fmt: skip


def reset(db: sqlite3.Connection) -> None:
    for name, columns in _TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {name}")
        db.execute(f"CREATE TABLE {name} ({columns})")
    for number, index in enumerate(_INDEXES):
        db.execute(f"CREATE INDEX view_{number} ON {index}")


def apply(db: sqlite3.Connection, seq: int, at: float, event: e.Event) -> None:
    values = {**vars(event), "seq": seq, "at": at}
    if isinstance(event, e.RequestOpened | e.TicketMoving):
        values["json"] = event.model_dump_json()
    if statement := _STATEMENTS.get(type(event)):
        db.execute(statement, values)
    if isinstance(event, e.RunEnded):
        db.execute("INSERT OR IGNORE INTO unremembered VALUES (?)", (event.run,))
    if isinstance(event, e.Briefed):
        db.executemany("INSERT OR REPLACE INTO used VALUES (?, ?)", [(path, at) for path in event.sources])
    if line := _bus_line(event):
        db.execute("INSERT INTO bus VALUES (?, ?, ?, ?, ?, ?)", (seq, at, event.ticket, *line))


_STATEMENTS: dict[type[e.Event], str] = {
    e.TicketMoving: """INSERT INTO lanes (ticket, moving) VALUES (:ticket, :json)
        ON CONFLICT (ticket) DO UPDATE SET moving = :json""",
    e.TicketMoved: """INSERT OR REPLACE INTO lanes VALUES (:ticket, :target, :seq,
        iif(:source = :target, (SELECT source FROM lanes WHERE ticket = :ticket), :source), :request, NULL)""",
    e.RequestOpened: """INSERT INTO requests (id, seq, at, ticket, type_name, cause, opened, state, reply, result)
        VALUES (:request, :seq, :at, :ticket, :type_name, :cause, :json, 'open', '', '')""",
    e.RequestDecided: """UPDATE requests SET state = 'decided', verdict = :verdict, reply = :text, decided = :seq,
        result = '' WHERE id = :request""",
    e.RequestReopened: "UPDATE requests SET state = 'open', verdict = NULL, result = :reason WHERE id = :request",
    e.LandingHeld: "UPDATE requests SET result = :text WHERE id = :request AND state = 'decided'",
    e.RequestClosed: "UPDATE requests SET state = 'closed', outcome = :outcome, result = :text WHERE id = :request",
    e.RunStarted: """INSERT INTO runs
        VALUES (:run, :seq, :at, :ticket, :agent, :model, :base, :digest, 'running', '', :at)""",
    e.RunActed: """UPDATE runs SET state = 'running', doing = :doing, since = :at
        WHERE id = :run AND state IN ('running', 'suspended')""",
    e.RunSuspended: """UPDATE runs SET state = 'suspended', doing = :reason, since = :at
        WHERE id = :run AND state IN ('running', 'suspended')""",
    e.RunEnded: "UPDATE runs SET state = :outcome, doing = :reason, since = :at WHERE id = :run",
    e.CallReserved: """INSERT INTO calls
        VALUES (:call, :at, :ticket, :run, :usd, :tokens, 0, 0, 0, 0, :model, :errand, 0, 0, 0, 0)""",
    e.CallSettled: """UPDATE calls SET usd = :usd, tokens = :input_tokens + :output_tokens, settled = 1,
        input_tokens = :input_tokens, cache_read_tokens = :cache_read_tokens, output_tokens = :output_tokens,
        flex = :flex, saved_usd = :saved_usd, missed_tokens = :missed_tokens, missed_usd = :missed_usd
        WHERE id = :call""",
    e.Remembered: "DELETE FROM unremembered WHERE run = :run",
    e.CallRefused: "DELETE FROM calls WHERE id = :call",
}


def _bus_line(event: e.Event) -> tuple[str, str | None, str] | None:
    """Sender, recipient and text, for the events that the bus carries."""
    match event:
        case e.TicketMoved() if event.by != e.IMPORT:
            path = f"{event.source} → {event.target}" if event.source else f"added to {event.target}"
            path = f"stays {event.target}" if event.source == event.target else path
            return event.by, None, f"{path}: {event.note}" if event.note else path
        case e.MovedUp():
            return e.LINE, None, f"the {event.agent} moves up from {event.model} to {event.to}: {event.reason}"
        case e.Posted():
            return event.sender, event.to, event.text
        case e.RequestDecided() if event.title:
            return e.OPERATOR, None, f"{event.request} {event.verdict} by {event.by}: {event.title}"
        case e.Commented(comment=comment) if comment.by and comment.text:
            return e.OPERATOR, None, f"{comment.by} commented on {comment}"
        case e.BoundarySeen() if event.name:
            return e.OPERATOR, None, "has seen the changes to the boundary"
        case e.Announced() | e.LandingHeld():
            return e.LINE, None, event.text
        case e.BoundarySet() if event.changes:
            return e.LINE, None, f"the boundary changed: {'; '.join(event.changes)}"
        case e.PauseSet():
            verb = "paused the line" if event.paused else "resumed the line"
            return event.by, None, f"{verb}: {event.reason}" if event.reason else verb
    return None
