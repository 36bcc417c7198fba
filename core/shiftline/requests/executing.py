"""Carrying out a recorded decision."""

from collections.abc import Callable
from dataclasses import replace

from shiftline.disk import raise_if_disk_full
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import RequestReopened
from shiftline.journal.held import due_decisions
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.log import ignoring
from shiftline.requests.recording import chosen
from shiftline.requests.request_type import Queue
from shiftline.requests.types import type_of
from shiftline.trees.making import Trees
from shiftline.vault.store import Vault


def queue_of(request: Request) -> Queue:
    choice = type_of(request).choices().get(request.verdict or "rejected")
    return choice.queue if choice else "replies"


def carry_out(vault: Vault, journal: Journal, trees: Trees, request: Request, cancelled: Callable[[], bool]) -> None:
    """Run the effect of the operator's choice. If that fails, the request goes back to the inbox with the reason."""

    def decision_on(request: Request) -> Decision:
        return Decision(vault, journal, trees, request, type_of(request).still_stands, cancelled)

    decision = decision_on(request)
    try:
        with ignoring(Interrupted, doing=f"carry out {request.id}"):
            choice = chosen(request, request.verdict or "rejected")
            if choice.queue == "landings":
                # A landing confirms its approval itself, after it has looked for its commit on the base.
                later = (other for other in due_decisions(journal) if other.id != request.id)
                followers = [decision_on(other) for other in later if queue_of(other) == "landings"]
                decision = replace(decision, followers=followers)
            else:
                decision.confirm()
            choice.effect(decision)
    except ShiftlineError as error:
        raise_if_disk_full(error, trees.state, vault.root)
        reopen(journal, request, str(error))


def reopen(journal: Journal, request: Request, reason: str) -> None:
    with journal.transaction():
        if views.request(journal, request.id).state == "decided":
            journal.append(RequestReopened(ticket=request.ticket, request=request.id, reason=reason))
