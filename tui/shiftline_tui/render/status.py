"""The line's state in one row, for the room's header and the `status` command."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING

from rich.text import Text

from shiftline import Digest, Status, cost, count, dollars, first_few
from shiftline_tui.render.text import plain, row, spent

if TYPE_CHECKING:
    from shiftline import WorkerList

_STYLES = {"running": "green", "paused": "bold yellow", "waiting": "bold yellow", "stopped": "bold red"}


def warnings(status: Status, boundary_hint: str = "") -> list[str]:
    found = []
    if status.unsandboxed:
        found.append("NO SANDBOX")
    if status.scripted:
        found.append("SCRIPTED MODEL")
    if status.boundary_changes:
        found.append(f"BOUNDARY CHANGED{boundary_hint}")
    if status.problem:
        found.append(status.problem)
    return found


def sleep_warning(status: Status) -> list[Text]:
    if not status.may_sleep:
        return []
    text = f"This machine may sleep: {status.may_sleep}. On a server, set keep_awake = false under [clock]."
    return [plain(text, "yellow")]


def parting_line(status: Status, waiting: Sequence[str], approved: Sequence[str]) -> str:
    """What leaving the room leaves behind. `waiting` are the tickets that need the engine."""
    if status.engine == "paused" and status.on_duty:
        return "The engine goes on, paused. `shiftline resume` resumes it, and `shiftline stop` stops it."
    if status.on_duty:
        merges = f", and merges {first_few(approved)} when green" if approved else ""
        return f"The engine goes on{merges}. `shiftline stop` stops it."
    if not waiting:
        return ""
    verb = "wait" if waiting[1:] else "waits"
    return f"The engine is stopped, so {first_few(waiting)} {verb}. `shiftline run` starts it."


def summary(status: Status, product: str = "", *, brief: bool = False) -> Text:
    return row(
        ((product or status.product)[:24], "bold"),
        (f"  {_state(status)}", _STYLES[_state(status)]),
        (f"  {status.red_base} is red" if status.red_base else "", "bold red"),
        "" if brief else next_work(status),
        *_spend_and_inbox([status]),
        f"  cache {status.cache_share:.0%}" if status.cache_share and not brief else "",
        ("  sleep not prevented" if status.may_sleep else "", "yellow"),
    )


def total_summary(statuses: Sequence[Status]) -> Text:
    engines = Counter(map(_state, statuses))
    return row(
        (count(len(statuses), "product"), "bold"),
        *((f"  {number} {engine}", _STYLES[engine]) for engine, number in sorted(engines.items())),
        *_spend_and_inbox(statuses),
    )


def _state(status: Status) -> str:
    return "waiting" if status.engine == "running" and status.red_base else status.engine


def workers_row(workers: "WorkerList") -> Text:
    if workers.names:
        return plain(f"{count(len(workers.names), 'worker')}: {', '.join(workers.names)}")
    return plain(f"No worker, so checks wait. {workers.problem}".strip(), "bold yellow")


def next_work(status: Status) -> str:
    if not status.next_wake:
        return " · no wake-up"
    if status.work_starts:
        return f" · work starts {_moment(status.work_starts)}"
    return f" · wakes {_moment(status.next_wake)}"


def _spend_and_inbox(statuses: Sequence[Status]) -> list[tuple[str, str]]:
    usd = sum(status.spend_usd for status in statuses)
    unpriced = sum(status.unpriced_calls for status in statuses)
    waiting = sum(status.waiting for status in statuses)
    limits = [status.day_usd for status in statuses if status.day_usd is not None]
    budget = f" of {dollars(sum(limits)).removesuffix('.00')}" if limits else ""
    inbox = waiting_text(waiting) if waiting else "inbox empty"
    return [
        (f"  today {cost(usd, unpriced)}{budget}" if usd or not unpriced else "  price unknown", ""),
        (f"  {inbox}", "bold" if waiting else "dim"),
    ]


def waiting_text(waiting: int) -> str:
    return f"{waiting} {'waits' if waiting == 1 else 'wait'} for you"


def since_last_visit(digests: Sequence[Digest]) -> str:
    """What has happened since the summary was last cleared. It is empty if nothing has."""
    merged = sum(digest.merged for digest in digests)
    by_rule = sum(digest.by_rule for digest in digests)
    blocked = sum(digest.blocked for digest in digests)
    spend = spent(sum(digest.spend.usd for digest in digests), sum(digest.spend.unpriced_calls for digest in digests))
    if not (merged or blocked or any(digest.spend.calls for digest in digests)):
        return ""
    text = f"since {_moment(min(digest.since for digest in digests))}: {merged} merged"
    text += f" ({by_rule} by rule)" if by_rule else ""
    return text + (f", {blocked} blocked" if blocked else "") + f", {spend}"


def unread_merges(digest: Digest) -> list[Text]:
    """A line for each change that a rule merged, with how to read and revert one. Nothing if there is none."""
    lines = [
        row(
            (f"{request.id:<6} ", "bold"),
            f"{request.ticket or '':<6} ",
            (f"({digest.faults[request.id]}) " if request.id in digest.faults else "", "yellow"),
            request.asks.title,
            (f"  {request.decided_by or ''}", "dim"),
        )
        for request in digest.unread
    ]
    if not lines:
        return []
    if more := digest.by_rule - len(lines):
        lines.append(plain(f"and {more} more, which `shiftline history` lists"))
    hint = "`shiftline show ID` or `revert TICKET`. `status --seen` clears this list."
    return [plain(f"Merged unread since {_moment(digest.since)}:", "bold"), *lines, plain(hint, "dim")]


def _moment(at: float) -> str:
    """A time of day, with the day unless that is today."""
    moment = datetime.fromtimestamp(at)
    if moment.date() == date.today():
        return f"{moment:%H:%M}"
    return f"{moment:%a %H:%M}" if abs(time.time() - at) < 6 * 86400 else f"{moment:%d %b %H:%M}"
