"""The goal, the plan and what is left, said again at the end of the history whenever one of them has changed."""

import json
from bisect import bisect_left
from dataclasses import dataclass

from shiftline.context.assembly import ticket_block
from shiftline.context.blocks import Block, joined
from shiftline.context.compaction import calls_of, label
from shiftline.context.transcript import Transcript
from shiftline.models.budget import Purse
from shiftline.models.prices import dollars
from shiftline.vault.tickets import Ticket

# The budget changes on every turn, so it counts as changed when it passes one of these shares.
_SPENT = (0.5, 0.75, 0.9)
_GOAL_TOKENS = 300
_MOST_PATHS = 40


@dataclass(frozen=True)
class Standing:
    ticket: Ticket
    turns: int
    purses: list[Purse]


def restate(transcript: Transcript, standing: Standing | None) -> None:
    """Append a status if one is due. Asked twice, as after a crash, it appends one."""
    plan, digest = transcript.last("plan", []), standing and standing.ticket.digest
    spent, left = _budget(transcript, standing) if standing else (0, "")
    key = [digest, plan, bisect_left(_SPENT, spent), sum("compaction" in entry for entry in transcript.entries)]
    first = transcript.entries[0].get("digest", digest)
    if key != transcript.last("status", [first, [], 0, 0]):
        lines = _goal(standing.ticket, edited=digest != first) if standing else []
        lines += ["Your plan:", *(f"- {item}" for item in plan)] * bool(plan)
        lines += [f"You have changed: {', '.join(paths)}" for paths in [_written(transcript)] if paths]
        blocks = [Block("run_status", "\n".join([*lines, left]).strip() or "Go on."), _latest_failure(transcript)]
        transcript.say(joined(blocks), status=key, digest=digest)


def _goal(ticket: Ticket, edited: bool) -> list[str]:
    if edited:
        return ["The operator has edited the ticket. This replaces the one above:", ticket_block(ticket).text]
    asked = ticket.note.body.partition("## Criteria")[0].strip()
    more = " […]" * (len(asked) > _GOAL_TOKENS * 4)
    lines = [f"Goal: {ticket.id} {ticket.card.title}", f"{asked[: _GOAL_TOKENS * 4]}{more}"]
    return [*filter(None, lines), *(f"Criterion: {criterion}" for criterion in ticket.criteria)]


def _budget(transcript: Transcript, standing: Standing) -> tuple[float, str]:
    """The largest share of any limit that is used up, and what is left in words."""
    shares, left = [transcript.turns / standing.turns], [f"{standing.turns - transcript.turns} turns"]
    if priced := [purse for purse in standing.purses if purse.spent.usd and purse.usd]:
        shares += [purse.spent.usd / purse.usd for purse in priced]
        left.append(dollars(max(0, min(purse.usd - purse.spent.usd for purse in priced))))
    if unpriced := [purse for purse in standing.purses if purse.spent.unpriced_tokens]:
        shares += [purse.spent.unpriced_tokens / purse.tokens for purse in unpriced]
        left.append(f"{max(0, min(purse.tokens - purse.spent.unpriced_tokens for purse in unpriced)):,} tokens")
    return max(shares), f"Left for this run: {' and '.join(left)}."


def _written(transcript: Transcript) -> list[str]:
    """The opening still shows these files as they were."""
    marks = _marks(transcript)
    calls = (call for number, call in calls_of(enumerate(transcript.messages)).items() if not marks[number])
    paths = (json.loads(call["arguments"]).get("path") for call in calls if call.get("name") in ("write", "edit"))
    return list(dict.fromkeys(str(path)[:200] for path in paths))[-_MOST_PATHS:]


def _latest_failure(transcript: Transcript) -> Block:
    """Only where it has left the history, and the same call has not passed since."""
    marks = _marks(transcript)
    failed = max((number for number, mark in marks.items() if mark in ("failed", "refused")), default=None)
    if failed is None or any((part.number, part.kind) == (failed, "result") for part in transcript.window.parts):
        return Block("latest_failure", "")
    calls = calls_of(enumerate(transcript.messages))
    mended = any(number > failed and call == calls[failed] and not marks[number] for number, call in calls.items())
    return Block(
        "latest_failure", "" if mended else f"{label(calls[failed])}\n{transcript.messages[failed]['content']}"
    )


def _marks(transcript: Transcript) -> dict[int, str | None]:
    said = [entry for entry in transcript.entries if "message" in entry]
    return {number: entry.get("mark") for number, entry in enumerate(said, len(transcript.messages) - len(said))}
