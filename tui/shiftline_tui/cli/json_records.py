"""The JSON that commands print. Fields may be added; none is renamed or removed."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from shiftline import type_of

if TYPE_CHECKING:
    from shiftline import (
        Branch,
        Card,
        Entry,
        Evidence,
        Explained,
        FeatureBudget,
        Found,
        Held,
        Ledger,
        Plan,
        Planned,
        Product,
        Reading,
        Reliance,
        Replay,
        Request,
        Skill,
        Source,
        Turn,
    )
    from shiftline_tui.render.ticket_detail import TicketDetail

Record = dict[str, Any]


def of_product(product: Product) -> Record:
    return {"product": product.name, "vault": str(product.vault)}


def of_card(card: Card) -> Record:
    return {"id": card.id, "title": card.title, "lane": card.lane, **vars(card)}


def of_request(request: Request) -> Record:
    # Every request has all of these fields, although a type of request has only some of them.
    asked: Record = dict.fromkeys(("kind", "ticket", "title", "detail", "by", "commit", "path", "eligible"))
    asked |= dict.fromkeys(("evidence", "allowance", "action", "dispute")) | {"flags": [], "copies": [], "branches": []}
    payload = type_of(request).model_dump(mode="json", exclude={"request", "cause", "evidence"})
    asked |= {name: payload.pop(name) for name in [*asked, "type_name"] if name in payload}
    if request.merge and any(flag.about in ("access", "security") for flag in request.merge.evidence.reasons):
        # Programs for 0.2.0 look for this name, which `sensitive` took in.
        asked["flags"] = [*asked["flags"], "access"]
    pull = request.pull and request.pull.model_dump(include={"number", "url", "checks"})
    state = {name: value for name, value in vars(request).items() if name != "asks"}
    record = {"id": request.id, **asked, "payload": payload, **state, "pull": pull}
    record["models"] = request.merge.models_used if request.merge else {}
    return record | _of_evidence(request.merge.evidence if request.merge else None)


def _of_evidence(evidence: Evidence | None) -> Record:
    uncovered = evidence.uncovered if evidence else None
    return {
        "evidence": evidence.json_fields() if evidence else None,
        "change_kind": evidence.kinds.names[0] if evidence else None,
        "assumptions": [assumption.model_dump() for assumption in evidence.assumptions] if evidence else [],
        "claims": [claim.model_dump() for claim in evidence.claims] if evidence else [],
        "uncovered": None if uncovered is None else [place.model_dump() for place in uncovered],
    }


def of_plan(plan: Plan) -> Record:
    figures = ("starts", "on_duty", "likely_usd", "history", "median_usd", "highest_usd", "day_left_usd")

    def flat(item: Planned | Held | FeatureBudget) -> Record:
        fields = {name: value for name, value in vars(item).items() if name != "card"}
        return {"id": item.card.id, "title": item.card.title, "lane": item.card.lane, **fields}

    lists = {name: list(map(flat, getattr(plan, name))) for name in ("runs", "held", "features")}
    return {name: getattr(plan, name) for name in (*figures, "stale_base")} | lists


def of_reading(reading: Reading) -> Record:
    return {
        "diff": reading.diff,
        "reading": [
            {
                "path": passage.file.path,
                "line": passage.hunk.line,
                "group": passage.group,
                "notes": passage.notes,
                "folded": passage.folded,
            }
            for passage in reading.passages
        ],
        "comments": [comment.model_dump() for comment in reading.comments],
        "since": reading.since and reading.since.id,
        "interdiff": reading.interdiff if reading.since else None,
    }


def of_entry(entry: Entry) -> Record:
    # This import is late so that commands which print no event start sooner.
    from shiftline import Evidence

    record = {"seq": entry.seq, "at": entry.at, **entry.event.as_stored()}
    request = record if record["type"] == "RequestOpened" else record.get("opens")
    if request and request.get("type_name") == "merge":
        request["evidence"] = Evidence.model_validate(request["evidence"]).json_fields()
    return record


def of_note(found: Found) -> Record:
    source = found.source
    fields = {name: getattr(source, name) for name in ("id", "path", "kind", "title", "state", "claims", "problem")}
    return {**fields, "withheld": found.withheld}


def of_fact(found: Found) -> Record:
    details = ("subject", "value", "proposed_by", "confirmed_by", "confirmed", "evidence", "reason")
    fact = found.source
    more = {"tickets": fact.lists.get("tickets", []), "note": fact.text}
    return {"id": fact.id, **{name: fact.detail(name) or None for name in details}, **of_note(found), **more}


def of_retraction(reliance: Reliance) -> Record:
    fact = reliance.fact
    return {
        "id": fact.id,
        "subject": fact.detail("subject"),
        "value": fact.detail("value"),
        "state": fact.state,
        "briefs": [{"run": run.id, "agent": run.agent, "ticket": run.ticket} for run in reliance.briefs],
        "tickets": [card.id for card in reliance.tickets],
    }


def of_decision(source: Source) -> Record:
    return {"id": source.id, "title": source.title, "status": source.state or None, "path": source.path}


def of_decision_branch(branch: Branch) -> Record:
    return {
        **of_decision(branch.decision),
        "parent": branch.chain[1].id if branch.chain[1:] else None,
        "chain": [decision.id for decision in branch.chain],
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
    lists = {
        name: [request.id for request in getattr(replay, name)] for name in ("would_merge", "rejected", "reverted")
    }
    counts = {name: getattr(replay, name) for name in ("state", "suspended_by", "merged", "requests")}
    return {**replay.rule.model_dump(), **asdict(replay.record), **counts, **lists}


def of_ledger(ledger: Ledger, turns: list[Turn]) -> Record:
    run = {"run": ledger.name, "agent": ledger.run.agent, "ticket": ledger.run.ticket, "spend": asdict(ledger.spend)}
    return {**run, "cache_share": ledger.cache_share, "scouts": ledger.scouts, "turns": list(map(asdict, turns))}


def of_ticket_detail(detail: TicketDetail) -> Record:
    return {
        **of_card(detail.card),
        "why": detail.why,
        "body": detail.body,
        "spec": detail.ticket.spec if detail.ticket else "",
        "criteria": list(map(asdict, detail.ticket.criteria)) if detail.ticket else [],
        "chain": list(map(of_decision, detail.decisions)),
        "links": detail.links,
        "rules": [rule.path for rule in detail.rules],
        "runs": list(map(asdict, detail.runs)),
        "spend": asdict(detail.spend),
        "requests": [request.id for request in detail.open_requests],
        "actions": list(map(of_request, detail.finished_actions)),
    }


def of_explained(explained: Explained) -> dict[str, Any]:
    empty = {key: None for key in ("request", "place") if not getattr(explained, key)}
    return explained.model_dump(exclude={"name"}) | empty
