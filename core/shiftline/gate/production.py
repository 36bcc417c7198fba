"""After a merge: watching for it in production, and taking it out again on the operator's word."""

from collections.abc import Callable
from contextlib import suppress

from shiftline.boundary.mirror import BASE
from shiftline.boundary.trees import Trees
from shiftline.errors import ShiftlineError
from shiftline.evidence.checks import failures, run_checks
from shiftline.evidence.live import Awaited, address_for, await_page
from shiftline.gate.causes import REVERT
from shiftline.gate.landing import land
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.asking import open_request, withdraw
from shiftline.journal.events import LINE, Merged, Posted, RequestClosed, RequestOpened, Sighted, Sighting
from shiftline.journal.store import Journal
from shiftline.journal.views import Request

_TRIES = 5


def unwatched(journal: Journal) -> list[Merged]:
    """The merges that have yet to be seen in production, or given up on."""
    rows = journal.query(
        """SELECT data FROM events AS merged WHERE type = 'Merged' AND json_extract(data, '$.watched')
        AND NOT EXISTS (SELECT 1 FROM events WHERE ticket = merged.ticket AND type = 'Sighted'
            AND seq > merged.seq AND json_extract(data, '$.commit') = json_extract(merged.data, '$.merge'))"""
    )
    return [Merged.model_validate_json(row[0]) for row in rows]


def doubts(journal: Journal) -> list[Request]:
    """The open requests to revert."""
    return [request for request in views.requests(journal, state="open") if request.asks.cause.startswith(REVERT)]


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
    request = None if seen.passed else _revert_request(trees, merged, f"{seen.text}.\n{seen.detail}")
    with journal.transaction():
        journal.append(
            Sighted(ticket=ticket, commit=merged.merge, sightings=[seen]),
            Posted(ticket=ticket, sender=LINE, text=f"{'is' if seen.passed else 'is not'} live: {seen.text}"),
        )
        if request:
            open_request(journal, request, once=True)
    return None


def revert(lanes: Lanes, trees: Trees, request: Request, cancelled: Callable[[], bool]) -> None:
    """Land the undoing of a merge, if the base still passes its checks without it."""
    mirror, name = trees.mirror, trees.config.product.base
    for _ in range(_TRIES):
        base = mirror.fetch_base()
        tree, conflicts = mirror.merge_tree(base, request.asks.commit or "")
        if conflicts:
            raise ShiftlineError(f"Later work on {name} changed {', '.join(conflicts[:3])}. Revert it by hand.")
        if not mirror.changes(base, tree):
            return _shelve(lanes, request, f"{request.ticket} is reverted on {name}.")
        message = f"Revert {request.ticket}\n\nThis reverts commit {request.asks.base}.\n\nRequest: {request.id}\n"
        commit = mirror.commit(tree, [base], message, mirror.git.operator_identity())
        if failed := failures(run_checks(trees, commit, commit, [], cancelled=cancelled)):
            raise ShiftlineError(f"Not reverted: without the change, {failed}. Revert it by hand.")
        if land(mirror, commit, base):
            return _shelve(lanes, request, f"Reverted {request.ticket} on {name} as {commit[:7]}.")
    raise ShiftlineError(f"{name} kept moving while the revert was checked. Approve again.")


def _revert_request(trees: Trees, merged: Merged, detail: str) -> RequestOpened:
    """Its commit is the undoing on top of the merge, so that merging it into any later base reverts."""
    mirror = trees.mirror
    undoing = mirror.commit(f"{merged.merge}^1^{{tree}}", [merged.merge], f"Revert {merged.ticket}")
    mirror.pin(undoing)
    return RequestOpened(
        ticket=merged.ticket,
        kind="other",
        cause=f"{REVERT}{merged.merge}",
        title=f"Revert {merged.ticket}? Production does not show it.",
        detail=detail,
        base=merged.merge,
        commit=undoing,
    )


def _shelve(lanes: Lanes, request: Request, text: str) -> None:
    closes = RequestClosed(ticket=request.ticket, request=request.id, outcome="done", text=text)
    with lanes.vault.locked():
        card = lanes.vault.board().get(request.ticket)
        if card and card.lane == "done" and not card.problem:
            lanes.move(card, "backlog", LINE, "reverted", closes=closes)
        else:
            lanes.journal.append(closes)
