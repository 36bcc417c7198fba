"""The line's state in one row: the room's header, and what `status` prints."""

import time
from datetime import date, datetime

from rich.text import Text

from shiftline.line import Status
from shiftline.models.prices import dollars
from shiftline.overview import Digest
from shiftline_tui.text import cost, plain, row

_STYLES = {"running": "green", "paused": "bold yellow", "stopped": "bold red"}


def warnings(status: Status) -> list[str]:
    raised = {
        "NO SANDBOX": status.unsandboxed,
        "SCRIPTED MODEL": status.scripted,
        "BOUNDARY CHANGED": status.boundary_changes,
        status.problem or "": status.problem,
    }
    return [text for text, is_raised in raised.items() if is_raised]


def sleep_warning(status: Status) -> list[Text]:
    text = f"This machine may sleep: {status.may_sleep}. On a server, set keep_awake = false under [clock]."
    return [plain(text, "yellow")] if status.may_sleep else []


def summary(status: Status) -> Text:
    wake = f" · wakes {datetime.fromtimestamp(status.next_wake):%H:%M}" if status.next_wake else " · no wake-up"
    budget = "" if status.day_usd is None else f" of {dollars(status.day_usd).removesuffix('.00')}"
    spent = cost(status.spend_usd, status.unpriced_calls)
    waiting = (
        f"{status.waiting} {'waits' if status.waiting == 1 else 'wait'} for you" if status.waiting else "inbox empty"
    )
    return row(
        (status.product[:16], "bold"),
        (f"  {status.engine}", _STYLES[status.engine]),
        wake,
        f"  today {spent}{budget}" if status.spend_usd or not status.unpriced_calls else "  price unknown",
        (f"  {waiting}", "bold" if status.waiting else "dim"),
        f"  cache {status.cache_share:.0%}" if status.cache_share else "",
        ("  may sleep" if status.may_sleep else "", "yellow"),
    )


def since_last_visit(digest: Digest, waiting: int) -> Text:
    then, spent = datetime.fromtimestamp(digest.since), digest.spend
    when = (
        f"{then:%H:%M}"
        if then.date() == date.today()
        else f"{then:%a %H:%M}"
        if time.time() - digest.since < 6 * 86400
        else f"{then:%d %b}"
    )
    return row(
        (f"Since {when}: ", "dim"),
        (
            f"{digest.merged} merged" + f" ({digest.by_rule} by rule)" * bool(digest.by_rule),
            "green" if digest.merged else "dim",
        ),
        (f", {waiting} waiting", "" if waiting else "dim"),
        (f", {digest.blocked} blocked", "yellow" if digest.blocked else "dim"),
        (f", {cost(spent.usd, spent.unpriced_calls)} spent", "" if spent.calls else "dim"),
    )
