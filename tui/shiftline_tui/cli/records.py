"""The JSON that commands print. Fields may be added; none is renamed or removed."""

from dataclasses import asdict
from typing import Any

from shiftline.journal.store import Entry
from shiftline.journal.views import Request
from shiftline.vault.tickets import Card

Record = dict[str, Any]


def of_card(card: Card) -> Record:
    return {"id": card.id, "title": card.title, "lane": card.lane, **asdict(card)}


def of_request(request: Request) -> Record:
    shown = {"kind", "ticket", "title", "commit", "flags", "detail", "by", "evidence", "allowance", "action", "copies"}
    state = {name: getattr(request, name) for name in ("at", "state", "verdict", "reply", "outcome", "result")}
    return {"id": request.id, **request.asks.model_dump(mode="json", include=shown), **state}


def of_entry(entry: Entry) -> Record:
    return {"seq": entry.seq, "at": entry.at, "type": type(entry.event).__name__, **entry.event.model_dump(mode="json")}
