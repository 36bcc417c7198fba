"""The goal, the plan and what is left, said again at the end of the history whenever one of them has changed."""

from bisect import bisect_left
from dataclasses import dataclass

from shiftline.context.assembly import ticket_block
from shiftline.context.blocks import Block, joined
from shiftline.context.compaction import calls_of, label, written_paths
from shiftline.context.transcript import Transcript
from shiftline.models.budget import BudgetState
from shiftline.models.prices import dollars
from shiftline.vault.tickets import Ticket

# The budget changes on every turn, so it counts as changed when it passes one of these shares.
_SPENT = (0.5, 0.75, 0.9)
_GOAL_TOKENS = 300
_MOST_PATHS = 40


@dataclass(frozen=True)
class RunStatus:
    ticket: Ticket
    turns: int
    budgets: list[BudgetState]


def restate(transcript: Transcript, standing: RunStatus | None) -> None:
    """Append a status if one is due. Asked twice, as after a crash, it appends one."""
    plan, digest = transcript.last("plan", []), standing and standing.ticket.digest
    spent, left = _budget(transcript, standing) if standing else (0, "")
    key = [digest, plan, bisect_left(_SPENT, spent), sum("compaction" in entry for entry in transcript.entries)]
    first = transcript.entries[0].get("digest", digest)
    if key != transcript.last("status", [first, [], 0, 0]):
        lines = _goal(standing.ticket, edited=digest != first) if standing else []
        if plan:
            lines += ["Your plan:", *(f"- {item}" for item in plan)]
        if paths := _written(transcript):
            lines.append(f"You have changed: {', '.join(paths)}")
        blocks = [Block("run_status", "\n".join([*lines, left]).strip() or "Go on."), _latest_failure(transcript)]
        transcript.say(joined(blocks), status=key, digest=digest)


def _goal(ticket: Ticket, edited: bool) -> list[str]:
    if edited:
        return ["The operator has edited the ticket. This replaces the one above:", ticket_block(ticket).text]
    asked = ticket.note.body.partition("## Criteria")[0].strip()
    more = " […]" if len(asked) > _GOAL_TOKENS * 4 else ""
    lines = [f"Goal: {ticket.id} {ticket.card.title}", f"{asked[: _GOAL_TOKENS * 4]}{more}"]
    return [*filter(None, lines), *(f"Criterion: {criterion}" for criterion in ticket.criteria)]


def _budget(transcript: Transcript, standing: RunStatus) -> tuple[float, str]:
    """The largest share of any limit that is used up, and what is left in words."""
    shares, left = [transcript.turns / standing.turns], [f"{standing.turns - transcript.turns} turns"]
    if priced := [budget for budget in standing.budgets if budget.spent.usd and budget.usd]:
        shares += [budget.spent.usd / budget.usd for budget in priced]
        left.append(dollars(max(0, min(budget.usd - budget.spent.usd for budget in priced))))
    if unpriced := [budget for budget in standing.budgets if budget.spent.unpriced_tokens]:
        shares += [budget.spent.unpriced_tokens / budget.tokens for budget in unpriced]
        left.append(f"{max(0, min(budget.tokens - budget.spent.unpriced_tokens for budget in unpriced)):,} tokens")
    return max(shares), f"Left for this run: {' and '.join(left)}."


def _written(transcript: Transcript) -> list[str]:
    """The opening still shows these files as they were."""
    marks = _marks(transcript)
    calls = (call for number, call in calls_of(enumerate(transcript.messages)).items() if not marks[number])
    return list(dict.fromkeys(path[:200] for call in calls for path in written_paths(call)))[-_MOST_PATHS:]


def _latest_failure(transcript: Transcript) -> Block:
    """Only where it has left the history, and the same call has not passed since."""
    marks = _marks(transcript)
    failed = max((number for number, mark in marks.items() if mark in ("failed", "refused")), default=None)
    if failed is None or any((part.number, part.kind) == (failed, "result") for part in transcript.window.parts):
        return Block("latest_failure", "")
    calls = calls_of(enumerate(transcript.messages))
    passed_since = any(
        number > failed and call == calls[failed] and not marks[number] for number, call in calls.items()
    )
    return Block(
        "latest_failure", "" if passed_since else f"{label(calls[failed])}\n{transcript.messages[failed]['content']}"
    )


def _marks(transcript: Transcript) -> dict[int, str | None]:
    said = [entry for entry in transcript.entries if "message" in entry]
    return {number: entry.get("mark") for number, entry in enumerate(said, len(transcript.messages) - len(said))}
