"""The JSON that commands print. Fields may be added; none is renamed or removed."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shiftline.context.accounts import Turn
    from shiftline.desk import Reading
    from shiftline.gate.rules import Replay
    from shiftline.journal.store import Entry
    from shiftline.journal.views import Request
    from shiftline.ledger import Ledger
    from shiftline.library import Branch, Found
    from shiftline.memory.skills import Skill
    from shiftline.memory.sources import Source
    from shiftline.vault.tickets import Card
    from shiftline_tui.dossier import Dossier

Record = dict[str, Any]


def of_card(card: Card) -> Record:
    return {"id": card.id, "title": card.title, "lane": card.lane, **vars(card)}


def of_request(request: Request) -> Record:
    shown = {"kind", "ticket", "title", "commit", "flags", "detail", "by", "evidence", "allowance", "action", "copies"}
    shown |= {"dispute", "path", "branches"}
    pull = request.pull and request.pull.model_dump(include={"number", "url", "checks"})
    state = {name: getattr(request, name) for name in ("at", "state", "verdict", "reply", "outcome", "result")}
    return {"id": request.id, **request.asks.model_dump(mode="json", include=shown), **state, "pull": pull}


def of_reading(reading: Reading) -> Record:
    return {
        "diff": reading.diff,
        "reading": [
            {"path": one.file.path, "line": one.hunk.line, "group": one.group, "notes": one.notes, "folded": one.folded}
            for one in reading.passages
        ],
        "comments": [one.model_dump() for one in reading.comments],
        "since": reading.since and reading.since.id,
        "interdiff": reading.interdiff if reading.since else None,
    }


def of_entry(entry: Entry) -> Record:
    return {"seq": entry.seq, "at": entry.at, "type": type(entry.event).__name__, **entry.event.model_dump(mode="json")}


def of_note(found: Found) -> Record:
    source = found.source
    shown = {name: getattr(source, name) for name in ("id", "path", "kind", "title", "state", "claims", "problem")}
    return {**shown, "withheld": found.withheld}


def of_fact(found: Found) -> Record:
    details = ("subject", "value", "proposed_by", "confirmed_by", "confirmed", "evidence", "reason")
    fact = found.source
    more = {"tickets": fact.lists.get("tickets", []), "note": fact.text}
    return {"id": fact.id, **{name: fact.detail(name) or None for name in details}, **of_note(found), **more}


def of_decision(source: Source) -> Record:
    return {"id": source.id, "title": source.title, "status": source.state or None, "path": source.path}


def of_branch(branch: Branch) -> Record:
    return {
        **of_decision(branch.decision),
        "parent": branch.chain[1].id if branch.chain[1:] else None,
        "chain": [one.id for one in branch.chain],
        "barred": branch.barred,
        "problem": branch.decision.problem,
        "tickets": [
            {"id": card.id, "title": card.title, "lane": card.lane, "usd": usd} for card, usd, _ in branch.tickets
        ],
        "spend_usd": branch.usd,
        "unpriced_calls": branch.unpriced_calls,
    }


def of_skill(skill: Skill) -> Record:
    return {name: value for name, value in vars(skill).items() if name != "source"}


def of_replay(replay: Replay) -> Record:
    lists = {name: [one.id for one in getattr(replay, name)] for name in ("would_merge", "rejected", "reverted")}
    counts = {name: getattr(replay, name) for name in ("state", "suspended_by", "merged", "requests")}
    return {**replay.rule.model_dump(), **counts, **lists}


def of_ledger(ledger: Ledger, turns: list[Turn]) -> Record:
    run = {"run": ledger.name, "agent": ledger.run.agent, "ticket": ledger.run.ticket, "spend": asdict(ledger.spend)}
    return {**run, "cache_share": ledger.cache_share, "scouts": ledger.scouts, "turns": list(map(asdict, turns))}


def of_dossier(one: Dossier) -> Record:
    return {
        **of_card(one.card),
        "why": one.why,
        "body": one.body,
        "spec": one.ticket.spec if one.ticket else "",
        "criteria": list(map(asdict, one.ticket.criteria)) if one.ticket else [],
        "chain": list(map(of_decision, one.chain)),
        "links": one.links,
        "runs": list(map(asdict, one.runs)),
        "spend": asdict(one.spend),
        "requests": [request.id for request in one.waiting],
        "actions": list(map(of_request, one.actions)),
    }
