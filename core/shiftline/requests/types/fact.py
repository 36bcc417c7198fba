"""An agent proposes a fact."""

from shiftline.journal.events import LINE, RequestOpened, Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.memory import facts
from shiftline.memory.decisions import label
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import RANKS, Source, key
from shiftline.requests.notes import NOTES_CHANGED, reason_for_note, short_digest
from shiftline.requests.request_type import Choice, RequestCard, RequestType

_REPLACES = "It would replace "


class ProposedFact(RequestType):
    type_name: str = "fact"
    kind: str = "fact"
    path: str

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("makes it an active fact, which briefs then carry", self._confirm),
            "rejected": Choice("retracts it", self._retract),
        }

    def card(self) -> RequestCard:
        return RequestCard(undo="shiftline retract, or x in Memory", notes=[self.path], in_batch=True)

    def _confirm(self, decision: Decision) -> None:
        vault = decision.vault
        with vault.locked(), recall(vault) as memory:
            fact = self._as_shown(memory)
            if fact is None:
                return decision.close(NOTES_CHANGED, outcome="void")
            if objection := fact.detail("refuted") or _outranked(memory, fact):
                return decision.close(f"{label(fact)} was not made active: {objection}.", outcome="void")
            for old in _rivals(memory, fact):
                facts.demote(vault, old, "stale", f"replaced by {label(fact)}")
            facts.confirm(vault, fact, decision.request.decided_by or "", reason_for_note(decision))
            return decision.close(f"{label(fact)} is active: {fact.title}")

    def _retract(self, decision: Decision) -> None:
        vault = decision.vault
        with vault.locked(), recall(vault) as memory:
            fact = self._as_shown(memory)
            if fact is None:
                return decision.close(NOTES_CHANGED, outcome="void")
            facts.demote(vault, fact, "retracted", f"{reason_for_note(decision)}: {decision.request.reply[:1000]}")
            return decision.close(f"{label(fact)} is retracted.")

    def _as_shown(self, memory: Memory) -> Source | None:
        """The fact, unless it has changed since the request was made."""
        fact = next(iter(memory.index.at([self.path])), None)
        return fact if fact and shows_as_it_is(self, about_fact(memory, fact)) else None


def about_fact(memory: Memory, fact: Source) -> ProposedFact:
    tickets = ", ".join(fact.lists.get("tickets", []))
    who = fact.detail("proposed_by")
    lines = [f"{label(fact)}, proposed by the {who} on {tickets}. Its words:" if who else fact.path, fact.text[:4000]]
    rivals = _rivals(memory, fact)
    lines += [f"\n{_REPLACES}{label(old)}: {old.title}" for old in rivals]
    conflict = "".join(f", but the active fact says {old.detail('value')}" for old in rivals[:1])
    return ProposedFact(
        cause=f"fact:{fact.path}:{short_digest(fact.title, fact.text, fact.claims)}",
        title=(fact.title + conflict)[:700],
        detail="\n".join(lines).strip(),
        path=fact.path,
        by=who or LINE,
    )


def shows_as_it_is(stored: RequestOpened, current: RequestOpened) -> bool:
    """Whether the `stored` request still describes the fact, including any active rival that has appeared since."""
    conflicts = (line for line in current.detail.splitlines() if line.startswith(_REPLACES))
    return stored.cause == current.cause and all(line in stored.detail for line in conflicts)


def _rivals(memory: Memory, fact: Source) -> list[Source]:
    others = facts.about(memory, fact.detail("subject")) if fact.detail("subject") else []
    return [
        other for other in others if other.state == "active" and key(other.detail("value")) != key(fact.detail("value"))
    ]


def _outranked(memory: Memory, fact: Source) -> str:
    winner = next((found.winner for found in memory.contradictions if fact.path in found.losing_paths), None)
    if winner and winner.rank < RANKS["fact"]:
        return f"{winner.source.path} ranks higher, and says {winner.value}"
    return ""
