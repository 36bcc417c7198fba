"""The requests that memory makes about proposed facts and about notes that disagree."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from shiftline.journal import causes
from shiftline.journal.events import LINE, RequestOpened
from shiftline.journal.terms import Dispute, Side
from shiftline.memory import facts
from shiftline.memory.decisions import label
from shiftline.memory.recall import Contradiction, Memory
from shiftline.memory.sources import UNBINDING, Source, key, subject_key

REPLACES = "It would replace "


def questions(memory: Memory) -> Iterator[tuple[RequestOpened, Source | None]]:
    """What memory has to ask, each with its fact if it is about one. One cause makes one request."""
    disputes = [dispute for dispute in memory.contradictions if dispute.open and not _is_an_update(dispute)]
    yield from ((_about_claims(dispute), None) for dispute in disputes)
    covered = {claim.source.path for dispute in disputes for claim in dispute.claims}
    for fact in memory.index.where("kind = 'fact' AND state = 'proposed'", order="length(path), path"):
        if memory.counts(fact) and fact.path not in covered:
            yield about_fact(memory, fact), fact


def about_fact(memory: Memory, fact: Source) -> RequestOpened:
    tickets = ", ".join(fact.lists.get("tickets", []))
    who = fact.detail("proposed_by")
    lines = [f"{label(fact)}, proposed by the {who} on {tickets}. Its words:" if who else fact.path, fact.text[:4000]]
    rivals = rivals_of(memory, fact)
    lines += [f"\n{REPLACES}{label(old)}: {old.title}" for old in rivals]
    conflict = "".join(f", but the active fact says {old.detail('value')}" for old in rivals[:1])
    return RequestOpened(
        kind="fact",
        cause=f"{causes.FACT}{fact.path}:{_digest(fact.title, fact.text, fact.claims)}",
        title=(fact.title + conflict)[:700],
        detail="\n".join(lines).strip(),
        path=fact.path,
        by=who or LINE,
    )


def shows_as_it_is(stored: RequestOpened, current: RequestOpened) -> bool:
    """Whether a request still says all that it should. A fact may have gained an active rival since it was asked."""
    conflicts = (line for line in current.detail.splitlines() if line.startswith(REPLACES))
    return stored.cause == current.cause and all(line in stored.detail for line in conflicts)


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
    found = {
        source.path: source
        for source in memory.index.at(side.path for side in dispute.sides)
        if memory.may_show(source)
    }
    return all(side.path in found and key(side.says) in key(found[side.path].text) for side in dispute.sides)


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


def rivals_of(memory: Memory, fact: Source) -> list[Source]:
    others = facts.about(memory, fact.detail("subject")) if fact.detail("subject") else []
    return [
        other for other in others if other.state == "active" and key(other.detail("value")) != key(fact.detail("value"))
    ]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
