"""A red base, and the approved changes that wait for it to turn green."""

from shiftline.journal import views
from shiftline.journal.events import BaseChecked
from shiftline.journal.store import Journal


def red_base(journal: Journal) -> BaseChecked | None:
    latest = journal.latest(BaseChecked)
    return latest if latest and latest.red else None


def held_landings(journal: Journal) -> dict[str, str]:
    """The approvals that wait for a red base, or are stacked on one that does, each with the reason."""
    held: dict[str, str] = {}
    tickets: dict[str | None, str] = {}
    for request in views.decided(journal) if red_base(journal) else ():
        if request.merge and request.verdict == "approved":
            parent = request.merge.evidence.stacked_on
            if reason := request.result or (parent and tickets.get(parent)):
                held[request.id] = tickets[request.ticket] = reason
    return held


def due_decisions(journal: Journal) -> list[views.Request]:
    """The decisions that can be carried out now, in the order in which they were made."""
    decided = views.decided(journal)
    held = held_landings(journal) if decided else {}
    return [request for request in decided if request.id not in held]
