"""What a decision on a fact or a contradiction writes into the notes, if they still say what was shown."""

from functools import partial
from pathlib import PurePosixPath
from string import ascii_lowercase

from shiftline.errors import ShiftlineError
from shiftline.journal.terms import Dispute, Side
from shiftline.memory import facts
from shiftline.memory.decisions import label
from shiftline.memory.recall import PROSE, Memory, recall
from shiftline.memory.sources import RANKS, Source, key, subject_key, value_key
from shiftline.requests.decision import Decision
from shiftline.requests.memory_questions import about_fact, rivals_of, shows_as_it_is
from shiftline.vault.notes import Note

_CHANGED = "Nothing was done: the notes have changed since this was asked."


def confirm_fact(decision: Decision) -> None:
    vault = decision.vault
    with vault.locked(), recall(vault) as memory:
        fact = _fact_as_shown(decision, memory)
        if fact is None:
            return decision.close(_CHANGED, outcome="void")
        if objection := fact.detail("refuted") or _outranked(memory, fact):
            return decision.close(f"{label(fact)} was not made active: {objection}.", outcome="void")
        for old in rivals_of(memory, fact):
            facts.demote(vault, old, "stale", f"replaced by {label(fact)}")
        facts.confirm(vault, fact, decision.request.decided_by or "", _reason(decision))
        return decision.close(f"{label(fact)} is active: {fact.title}")


def retract_fact(decision: Decision) -> None:
    vault = decision.vault
    with vault.locked(), recall(vault) as memory:
        fact = _fact_as_shown(decision, memory)
        if fact is None:
            return decision.close(_CHANGED, outcome="void")
        facts.demote(vault, fact, "retracted", f"{_reason(decision)}: {decision.request.reply[:1000]}")
        return decision.close(f"{label(fact)} is retracted.")


def overrule(decision: Decision, dispute: Dispute, holds: int) -> None:
    """It is safe to repeat: a note that is already marked, or a fact that is already retracted, is skipped."""
    vault = decision.vault
    winner = dispute.sides[holds]
    mark = PROSE if dispute.prose else dispute.subject
    with vault.locked(), recall(vault) as memory:
        sources = {source.path: source for source in memory.index.at(side.path for side in dispute.sides)}
        if not all(
            side.path in sources and _says(memory.current(sources[side.path]), dispute, side) for side in dispute.sides
        ):
            return decision.close(_CHANGED, outcome="void")
        losers = [side.path for side in dispute.sides if value_key(mark, side.says) != value_key(mark, winner.says)]
        for source in (sources[path] for path in losers if not path.startswith("../")):
            if source.kind != "fact":
                message = f"Overrule {source.path}: {decision.request.asks.title}"[:200]
                vault.edit(source.path, partial(_marked, mark), message)
            elif source.state != "retracted":
                facts.demote(vault, source, "retracted", f"overruled by {winner.path}, {_reason(decision)}")
        return decision.close(f"{winner.path} stands. Overruled, and kept from every agent: {', '.join(losers)}.")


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


def _fact_as_shown(decision: Decision, memory: Memory) -> Source | None:
    asks = decision.request.asks
    fact = next(iter(memory.index.at([asks.path or ""])), None)
    return fact if fact and shows_as_it_is(asks, about_fact(memory, fact)) else None


def _outranked(memory: Memory, fact: Source) -> str:
    winner = next((found.winner for found in memory.contradictions if fact.path in found.losing_paths), None)
    if winner and winner.rank < RANKS["fact"]:
        return f"{winner.source.path} ranks higher, and says {winner.value}"
    return ""


def _reason(decision: Decision) -> str:
    return f"{decision.request.verdict} by {decision.request.decided_by} as {decision.request.id}"


def _says(source: Source, dispute: Dispute, side: Side) -> bool:
    if dispute.prose:
        return key(side.says) in key(source.text)
    claims = {**source.claims, f"{source.id}.status": source.state} if source.kind == "decision" else source.claims
    return (subject_key(dispute.subject), side.says) in ((subject_key(name), value) for name, value in claims.items())


def _marked(mark: str, note: Note) -> Note:
    return note.with_field("overruled", list(dict.fromkeys([*note.items("overruled"), mark])))
