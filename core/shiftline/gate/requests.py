"""Recording the operator's decisions. Carrying them out is the engine's."""

import re
from contextlib import suppress
from dataclasses import replace

from shiftline.errors import ShiftlineError
from shiftline.gate.comments import with_comments
from shiftline.journal import views
from shiftline.journal.events import RequestDecided, Verdict
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, ticket_id

MAX_REPLY_CHARS = 30_000
TICKET_CHANGED = "the ticket was edited after this change was built"


def find_request(journal: Journal, typed: str) -> views.Request:
    """A request by its id. A ticket's id is not enough: its request may have been replaced since it was read."""
    match = re.fullmatch(r"(?:R-?)?0*(\d{1,9})", typed.strip(), re.IGNORECASE)
    if match and (found := views.requests(journal, id=f"R-{match[1]}")):
        return found[0]
    if not match and (own := views.unsettled(journal, ticket=ticket_id(typed))):
        raise ShiftlineError(f"{ticket_id(typed)} is a ticket. Its request is {own[0].id}; use that id.")
    raise ShiftlineError(f"There is no request {typed}. `shiftline inbox` shows those that wait.")


def as_shown(vault: Vault, journal: Journal, request: Request) -> Request:
    return replace(_marked_if_stale(vault, request), pull=views.pull_of(journal, request))


def _marked_if_stale(vault: Vault, request: Request) -> Request:
    """Until an engine voids it, a request whose ticket was edited says so, and saves the operator reading it."""
    if request.state == "open" and request.asks.digest and request.asks.path:
        with suppress(ShiftlineError):
            ticket = vault.ticket(Card(request.asks.path, request.ticket, ""))
            if ticket.digest != request.asks.digest:
                return replace(request, result=f"Out of date: {TICKET_CHANGED}, so it will go back to the developer.")
            if ticket.card.decision:
                from shiftline.memory.recall import barred

                if reason := barred(vault, ticket.card.decision):
                    return replace(request, result=f"It cannot be merged while {reason}.")
    return request


def decide(journal: Journal, typed: str, verdict: Verdict, text: str, by: str) -> views.Request:
    """Record a decision. Of two on one request, the first counts."""
    with journal.transaction():
        request = find_request(journal, typed)
        if request.state != "open":
            fate = "void" if request.outcome == "void" else f"already {request.verdict}"
            newer = [one.id for one in views.unsettled(journal, ticket=request.ticket or "") if one.id != request.id]
            then = f" What came of it: {request.result}" * bool(request.result)
            now = f" {request.ticket} now has {newer[0]}." if newer else ""
            raise ShiftlineError(f"{request.id} is {fate}.{then}{now}")
        if request.asks.kind == "question" and verdict == "approved":
            raise ShiftlineError(f'{request.id} is a question. Use `shiftline answer {request.id} "…"`.')
        if (dispute := request.asks.dispute) and dispute.holds is None:
            if verdict == "approved":
                raise ShiftlineError(
                    f"{request.id} is between equals. Name the side: `shiftline answer {request.id} a`."
                )
            if verdict == "answered":
                from shiftline.gate.knowledge import side_named

                side_named(dispute, text)
        elif request.asks.kind not in ("question", "failure") and verdict == "answered":
            raise ShiftlineError(f"{request.id} is a {request.asks.kind} request. Approve it, or reject it with --why.")
        if verdict == "rejected" and request.asks.evidence:
            text = with_comments(journal, request, text)
        if verdict != "approved" and not 0 < len(text.strip()) <= MAX_REPLY_CHARS:
            raise ShiftlineError(f"Write 1 to {MAX_REPLY_CHARS:,} characters: it is all that the agent will know.")
        journal.append(
            RequestDecided(ticket=request.ticket, request=request.id, verdict=verdict, text=text.strip(), by=by)
        )
        return find_request(journal, request.id)
