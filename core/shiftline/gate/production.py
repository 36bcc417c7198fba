"""After a merge: watching for it in production."""

from collections.abc import Callable
from contextlib import suppress

from shiftline.boundary.mirror import BASE
from shiftline.boundary.trees import Trees
from shiftline.errors import ShiftlineError
from shiftline.evidence.live import Awaited, address_for, await_page
from shiftline.gate.lanes import Lanes
from shiftline.gate.reverts import revert_request
from shiftline.journal import views
from shiftline.journal.asking import open_request, withdraw
from shiftline.journal.causes import REVERT
from shiftline.journal.events import LINE, Merged, Posted, Sighted
from shiftline.journal.evidence import Sighting
from shiftline.journal.store import Journal
from shiftline.journal.views import Request

_NOT_SHOWN = "Production does not show it."


def unwatched(journal: Journal) -> list[Merged]:
    """The merges that have yet to be seen in production, or given up on."""
    rows = journal.query(
        """SELECT data FROM events AS merged WHERE type = 'Merged' AND json_extract(data, '$.watched')
        AND NOT EXISTS (SELECT 1 FROM events WHERE ticket = merged.ticket AND type = 'Sighted'
            AND seq > merged.seq AND json_extract(data, '$.commit') = json_extract(merged.data, '$.merge'))"""
    )
    return [Merged.model_validate_json(row[0]) for row in rows]


def doubts(journal: Journal) -> list[Request]:
    """The line's own open requests to revert."""
    return [request for request in views.requests(journal, state="open") if _is_a_doubt(request)]


def _is_a_doubt(request: Request) -> bool:
    return request.asks.cause.startswith(REVERT) and request.asks.by == LINE


def look_again(lanes: Lanes, trees: Trees, doubted: list[Request]) -> None:
    """A deploy that was only slow withdraws its request."""
    for request in doubted if trees.config.live.production else ():
        seen = _look(lanes, trees, request.ticket or "", request.asks.base or "", 0, lambda: None)
        if seen.passed:
            withdraw(lanes.journal, request.asks.cause, seen.text)
            lanes.journal.append(Posted(ticket=request.ticket, sender=LINE, text=f"is live after all: {seen.text}"))


def _look(lanes: Lanes, trees: Trees, ticket: str, merge: str, seconds: float, check: Callable[[], None]) -> Sighting:
    def commits() -> list[str]:
        """A later commit of the base holds this one, and may be deployed in its place."""
        with suppress(ShiftlineError):
            trees.mirror.fetch_base()
        return [merge, *trees.mirror.git("rev-list", "--ancestry-path", f"{merge}..refs/heads/{BASE}").split()]

    expect = ""
    with suppress(ShiftlineError):
        expect = lanes.vault.ticket(lanes.vault.board().find(ticket)).expect
    address = address_for(trees.config.live.production or "", ticket, merge)
    return await_page("production", address, Awaited(commits, expect), seconds, check)


def watch_production(lanes: Lanes, trees: Trees, merged: Merged, check: Callable[[], None]) -> None:
    journal, live, ticket = lanes.journal, trees.config.live, merged.ticket or ""
    if not live.production:
        return journal.append(Sighted(ticket=ticket, commit=merged.merge, sightings=[]))
    seen = _look(lanes, trees, ticket, merged.merge, live.seconds, check)
    request = None if seen.passed else revert_request(trees, merged, _NOT_SHOWN, f"{seen.text}.\n{seen.detail}")
    with journal.transaction():
        journal.append(
            Sighted(ticket=ticket, commit=merged.merge, sightings=[seen]),
            Posted(ticket=ticket, sender=LINE, text=f"{'is' if seen.passed else 'is not'} live: {seen.text}"),
        )
        if request:
            open_request(journal, request, once=True)
    return None
