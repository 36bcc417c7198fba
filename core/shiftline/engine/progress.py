"""How far a ticket's change has got, as its events add up. This is what lets attempts hold across a restart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from shiftline.journal.events import (
    OPERATOR,
    Built,
    Checked,
    Event,
    Examined,
    Reviewed,
    SentBack,
    TicketMoved,
)
from shiftline.journal.store import Journal


@dataclass(frozen=True)
class Progress:
    """What follows `built` is of its commit. `sent_back` is the latest reason for rework."""

    built: Built | None = None
    checked: Checked | None = None
    reviewed: Reviewed | None = None
    examined: Examined | None = None
    attempts: int = 0
    sent_back: SentBack | None = None
    last_summary: str = ""


def progress_of(journal: Journal, ticket: str) -> Progress:
    entries = journal.entries([TicketMoved, Built, Checked, Reviewed, Examined, SentBack], ticket=ticket)
    return fold(entry.event for entry in entries)


def fold(events: Iterable[Event]) -> Progress:
    now = Progress()
    for event in events:
        match event:
            case TicketMoved(target="done"):
                now = Progress()
            case TicketMoved() if event.by == OPERATOR or event.target not in ("building", "blocked", "review"):
                now = Progress(sent_back=None if now.built else now.sent_back, last_summary=now.last_summary)
            case TicketMoved(source="blocked" | "review"):
                now = replace(now, attempts=0)
            case Built():
                now = Progress(built=event, attempts=now.attempts, sent_back=now.sent_back, last_summary=event.summary)
            case Checked() if now.built and event.commit == now.built.commit:
                now = replace(now, checked=event)
            case Reviewed() if now.built and event.commit == now.built.commit:
                now = replace(now, reviewed=event)
            case Examined() if now.built and event.commit == now.built.commit:
                now = replace(now, examined=event)
            case SentBack():
                spent = int(now.built is not None and event.by != OPERATOR)
                now = Progress(attempts=now.attempts + spent, sent_back=event, last_summary=now.last_summary)
    return now
