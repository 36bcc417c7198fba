"""Notes disagree. If none of them ranks higher than the others, the operator names the one that holds."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath
from string import ascii_lowercase

from shiftline.errors import ShiftlineError
from shiftline.journal.events import Verdict
from shiftline.journal.record import Record
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.memory import facts
from shiftline.memory.recall import PROSE, Contradiction, Memory, recall
from shiftline.memory.sources import Source, key, subject_key, value_key
from shiftline.requests.notes import NOTES_CHANGED, reason_for_note, short_digest
from shiftline.requests.request_type import DISMISS, Choice, RequestCard, RequestType
from shiftline.rows import CardRow
from shiftline.vault.notes import Note


class Side(Record):
    """What one note says in a contradiction: a value, or a quote."""

    path: str
    says: str


class Dispute(Record):
    """A disagreement between notes. `holds` is the index of the side that outranks the rest. `prose` means quotes."""

    subject: str
    sides: list[Side]
    holds: int | None = None
    prose: bool = False


class DisagreeingNotes(RequestType):
    type_name: str = "contradiction"
    kind: str = "contradiction"
    dispute: Dispute

    def choices(self) -> dict[Verdict, Choice]:
        holds = self.dispute.holds
        meanwhile = "agents see neither note" if holds is None else "the higher note still wins"
        dismiss = DISMISS if self.dispute.prose else Choice(f"{DISMISS.words}; {meanwhile}", DISMISS.effect)
        if holds is None:
            keeps = "keeps the side whose letter you give, and overrules the rest"
            return {"answered": Choice(keeps, self._overrule), "rejected": dismiss}
        keeps = f"lets {self.dispute.sides[holds].path} stand, and marks what disagrees as overruled"
        return {"approved": Choice(keeps, self._overrule), "rejected": dismiss}

    def card(self) -> RequestCard:
        rows = []
        for number, (letter, side) in enumerate(zip(ascii_lowercase, self.dispute.sides, strict=False)):
            claim = f'"{side.says}"' if self.dispute.prose else side.says
            rank = " ranks highest" if number == self.dispute.holds else ""
            rows.append(CardRow(f"({letter})", [[(claim, "bold")], [(side.path, "dim"), (rank, "green")]]))
        notes = [side.path for side in self.dispute.sides]
        return RequestCard(rows=rows, on_reply=[self.title, *rows], undo="the vault's git history", notes=notes)

    def accept_reply(self, journal: Journal, request: Request, verdict: Verdict, text: str) -> str:
        if verdict == "answered":
            _side_named(self.dispute, text)
        return text

    def _overrule(self, decision: Decision) -> None:
        """Mark the losing notes as overruled, and retract the losing facts. This is safe to repeat."""
        vault, dispute = decision.vault, self.dispute
        holds = _side_named(dispute, decision.request.reply) if dispute.holds is None else dispute.holds
        winner = dispute.sides[holds]
        mark = PROSE if dispute.prose else dispute.subject
        with vault.locked(), recall(vault) as memory:
            sources = {source.path: source for source in memory.index.at(side.path for side in dispute.sides)}
            if not all(
                side.path in sources and _says(memory.current(sources[side.path]), dispute, side)
                for side in dispute.sides
            ):
                return decision.close(NOTES_CHANGED, outcome="void")
            losers = [side.path for side in dispute.sides if value_key(mark, side.says) != value_key(mark, winner.says)]
            for source in (sources[path] for path in losers if not path.startswith("../")):
                if source.kind != "fact":
                    message = f"Overrule {source.path}: {self.title}"[:200]
                    vault.edit(source.path, partial(_marked, mark), message)
                elif source.state != "retracted":
                    facts.demote(vault, source, "retracted", f"overruled by {winner.path}, {reason_for_note(decision)}")
            return decision.close(f"{winner.path} stands. Overruled, and kept from every agent: {', '.join(losers)}.")


def about_prose(subject: str, quotes: Sequence[tuple[Source, str]], by: str) -> DisagreeingNotes:
    ranked = sorted(quotes, key=lambda pair: (pair[0].rank, pair[0].path))
    sides = [Side(path=source.path, says=quote) for source, quote in ranked]
    dispute = Dispute(
        subject=subject, sides=sides, holds=0 if ranked[0][0].rank < ranked[1][0].rank else None, prose=True
    )
    return DisagreeingNotes(
        cause="prose:" + short_digest(*((side.path, key(side.says)) for side in sides)),
        title=f"Two notes may disagree: {subject}",
        detail="A model thinks so, and code has found both quotes. Until you agree, agents still get both notes.",
        by=by,
        dispute=dispute,
    )


def about_claims(found: Contradiction) -> DisagreeingNotes:
    claims = found.claims[: len(ascii_lowercase)]
    sides = [Side(path=claim.source.path, says=claim.value) for claim in claims]
    values = " or ".join(dict.fromkeys(side.says for side in sides))
    holds = claims.index(found.winner) if found.winner in claims else None
    told = "Agents are told neither." if holds is None else "The higher source wins, and no agent sees the other."
    return DisagreeingNotes(
        cause="dispute:" + short_digest(subject_key(found.subject), *((side.path, side.says) for side in sides)),
        title=f"{found.subject}: {values}?"[:300],
        detail=told,
        dispute=Dispute(subject=found.subject, sides=sides, holds=holds),
    )


def quotes_stand(memory: Memory, dispute: Dispute) -> bool:
    found = {
        source.path: source
        for source in memory.index.at(side.path for side in dispute.sides)
        if memory.may_show(source)
    }
    return all(side.path in found and key(side.says) in key(found[side.path].text) for side in dispute.sides)


def _side_named(dispute: Dispute, typed: str) -> int:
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


def _says(source: Source, dispute: Dispute, side: Side) -> bool:
    if dispute.prose:
        return key(side.says) in key(source.text)
    claims = {**source.claims, f"{source.id}.status": source.state} if source.kind == "decision" else source.claims
    return (subject_key(dispute.subject), side.says) in ((subject_key(name), value) for name, value in claims.items())


def _marked(mark: str, note: Note) -> Note:
    return note.with_field("overruled", list(dict.fromkeys([*note.items("overruled"), mark])))
