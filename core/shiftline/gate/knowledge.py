"""Facts and contradictions at the gate: the requests about them, and what a decision on one writes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from string import ascii_lowercase

from shiftline.errors import ShiftlineError
from shiftline.journal import causes
from shiftline.journal.events import LINE, RequestDecided, RequestOpened
from shiftline.journal.store import Journal
from shiftline.journal.terms import Dispute, Side
from shiftline.journal.views import Request
from shiftline.memory import facts
from shiftline.memory.decisions import label
from shiftline.memory.recall import PROSE, Contradiction, Memory, recall
from shiftline.memory.sources import RANKS, UNBINDING, Source, key, subject_key, value_key
from shiftline.vault.notes import Note
from shiftline.vault.store import Vault

_CHANGED = "Nothing was done: the notes have changed since this was asked."


def questions(memory: Memory) -> Iterator[tuple[RequestOpened, Source | None]]:
    """What memory has to ask, each with its fact if it is about one. One cause makes one request."""
    disputes = [one for one in memory.contradictions if one.open and not _is_an_update(one)]
    yield from ((_about_claims(one), None) for one in disputes)
    covered = {claim.source.path for one in disputes for claim in one.claims}
    for fact in memory.index.where("kind = 'fact' AND state = 'proposed'", order="length(path), path"):
        if memory.counts(fact) and fact.path not in covered:
            yield about_fact(memory, fact), fact


def about_fact(memory: Memory, fact: Source) -> RequestOpened:
    tickets = ", ".join(fact.lists.get("tickets", []))
    who = fact.detail("proposed_by")
    lines = [f"{label(fact)}, proposed by the {who} on {tickets}. Its words:" if who else fact.path, fact.text[:4000]]
    lines += [f"\nIt would replace {label(old)}: {old.title}" for old in _rivals(memory, fact)]
    return RequestOpened(
        kind="fact",
        cause=f"{causes.FACT}{fact.path}:{_digest(fact.title, fact.text, fact.claims)}",
        title=fact.title[:700],
        detail="\n".join(lines).strip(),
        path=fact.path,
        by=who or LINE,
    )


def about_prose(subject: str, quotes: Sequence[tuple[Source, str]], by: str) -> RequestOpened:
    ranked = sorted(quotes, key=lambda pair: (pair[0].rank, pair[0].path))
    sides = [Side(path=source.path, says=quote) for source, quote in ranked]
    dispute = Dispute(
        subject=subject, sides=sides, holds=0 if ranked[0][0].rank < ranked[1][0].rank else None, prose=True
    )
    return RequestOpened(
        kind="contradiction",
        cause=causes.PROSE + _digest(*((side.path, key(side.says)) for side in sides)),
        title=f"Two notes may disagree: {subject}",
        detail="A model thinks so, and code has found both quotes. Until you agree, agents still get both notes.",
        by=by,
        dispute=dispute,
    )


def quotes_stand(memory: Memory, dispute: Dispute) -> bool:
    found = {one.path: one for one in memory.index.at(side.path for side in dispute.sides) if memory.may_show(one)}
    return all(side.path in found and key(side.says) in key(found[side.path].text) for side in dispute.sides)


def side_named(dispute: Dispute, typed: str) -> int:
    """The side that an answer means: by its letter, its note or its value."""
    answer = key(typed).strip("().")
    meant = {
        number
        for number, (letter, side) in enumerate(zip(ascii_lowercase, dispute.sides, strict=False))
        if answer in (letter, key(side.path), key(PurePosixPath(side.path).stem), key(side.says))
    }
    if len({key(dispute.sides[number].says) for number in meant}) != 1:
        raise ShiftlineError(
            f"Answer with the letter or the path of the side that holds, such as {dispute.sides[0].path}."
        )
    return min(meant)


def settle(vault: Vault, journal: Journal, request: Request) -> tuple[bool, str]:
    """Write what was decided, if the notes still say what was shown. Returns whether they did, and what came of it."""
    asks = request.asks
    by = next(one.by for one in reversed(journal.events(RequestDecided)) if one.request == request.id)
    why = f"{request.verdict} by {by} as {request.id}"
    with vault.locked(), recall(vault) as memory:
        if asks.dispute and request.verdict == "rejected":
            return True, f"{request.id} is dismissed."
        if asks.dispute:
            holds = side_named(asks.dispute, request.reply) if asks.dispute.holds is None else asks.dispute.holds
            return _overrule(vault, memory, asks, asks.dispute, holds, why)
        fact = next(iter(memory.index.at([asks.path or ""])), None)
        if fact is None or about_fact(memory, fact).cause != asks.cause:
            return False, _CHANGED
        if request.verdict == "rejected":
            facts.demote(vault, fact, "retracted", f"{why}: {request.reply[:1000]}")
            return True, f"{label(fact)} is retracted."
        if fact.detail("refuted"):
            return False, f"{label(fact)} was not made active: {fact.detail('refuted')}."
        won = next((one.winner for one in memory.contradictions if fact.path in one.losing_paths), None)
        if won and won.rank < RANKS["fact"]:
            return False, f"{label(fact)} was not made active: {won.source.path} ranks higher, and says {won.value}."
        for old in _rivals(memory, fact):
            facts.demote(vault, old, "stale", f"replaced by {label(fact)}")
        facts.confirm(vault, fact, by, why)
        return True, f"{label(fact)} is active: {fact.title}"


def _overrule(
    vault: Vault, memory: Memory, asks: RequestOpened, dispute: Dispute, holds: int, why: str
) -> tuple[bool, str]:
    """It can be begun again: a note that is already marked, or a fact already retracted, is passed over."""
    winner, mark = dispute.sides[holds], PROSE if dispute.prose else dispute.subject
    sources = {one.path: one for one in memory.index.at(side.path for side in dispute.sides)}
    for side in dispute.sides:
        source = sources.get(side.path)
        if source is None or not _says(memory.current(source), dispute, side):
            return False, _CHANGED
    losers = [side.path for side in dispute.sides if value_key(mark, side.says) != value_key(mark, winner.says)]
    for source in (sources[path] for path in losers if not path.startswith("../")):
        if source.kind != "fact":
            vault.edit(source.path, partial(_marked, mark), f"Overrule {source.path}: {asks.title}"[:200])
        elif source.state != "retracted":
            facts.demote(vault, source, "retracted", f"overruled by {winner.path}, {why}")
    return True, f"{winner.path} stands. Overruled, and kept from every agent: {', '.join(losers)}."


def _says(source: Source, dispute: Dispute, side: Side) -> bool:
    if dispute.prose:
        return key(side.says) in key(source.text)
    claims = {**source.claims, f"{source.id}.status": source.state} if source.kind == "decision" else source.claims
    return (subject_key(dispute.subject), side.says) in ((subject_key(name), value) for name, value in claims.items())


def _marked(mark: str, note: Note) -> Note:
    return note.with_field("overruled", list(dict.fromkeys([*note.items("overruled"), mark])))


def _about_claims(found: Contradiction) -> RequestOpened:
    claims = found.claims[: len(ascii_lowercase)]
    sides = [Side(path=claim.source.path, says=claim.value) for claim in claims]
    values = " or ".join(dict.fromkeys(side.says for side in sides))
    holds = claims.index(found.winner) if found.winner in claims else None
    told = "Agents are told neither." if holds is None else "The higher source wins, and no agent sees the other."
    return RequestOpened(
        kind="contradiction",
        cause=causes.DISPUTE + _digest(subject_key(found.subject), *((side.path, side.says) for side in sides)),
        title=f"{found.subject}: {values}?"[:300],
        detail=told,
        dispute=Dispute(subject=found.subject, sides=sides, holds=holds),
    )


def _is_an_update(found: Contradiction) -> bool:
    """A proposal against a fact is asked as a fact, since approving it is how a value changes."""
    proposals = all(claim.source.kind == "fact" and claim.rank == UNBINDING for claim in found.losers)
    return bool(found.winner and found.winner.source.kind == "fact" and proposals)


def _rivals(memory: Memory, fact: Source) -> list[Source]:
    others = facts.about(memory, fact.detail("subject")) if fact.detail("subject") else []
    return [one for one in others if one.state == "active" and key(one.detail("value")) != key(fact.detail("value"))]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
