"""The goal, the plan and what is left, said again at the end of the history whenever one of them has changed."""

import json
from bisect import bisect_left
from dataclasses import dataclass

from shiftline.amounts import dollars
from shiftline.context.assembly import ticket_block
from shiftline.context.blocks import Block, joined
from shiftline.context.compaction import label, written_paths
from shiftline.context.transcript import Transcript
from shiftline.models.budget import BudgetState
from shiftline.models.caching import Message
from shiftline.vault.tickets import Ticket

# The budget changes on every turn, so it counts as changed when it passes one of these shares.
_SPENT = (0.5, 0.75, 0.9)
_GOAL_CHARS = 1200
_MOST_PATHS = 40


@dataclass(frozen=True)
class RunStatus:
    ticket: Ticket
    turns: int
    budgets: list[BudgetState]


def restate(transcript: Transcript, status: RunStatus | None) -> None:
    """Append a status if one is due. A second call, as after a crash, appends nothing more."""
    plan, digest = transcript.last("plan", []), status and status.ticket.digest
    spent, left = _budget(transcript, status) if status else (0, "")
    key = [digest, plan, bisect_left(_SPENT, spent), sum("compaction" in entry for entry in transcript.entries)]
    first = transcript.entries[0].get("digest", digest)
    if key != transcript.last("status", [first, [], 0, 0]):
        lines = _goal(status.ticket, edited=digest != first) if status else []
        if plan:
            lines += ["Your plan:", *(f"- {item}" for item in plan)]
        if paths := _written(transcript):
            lines.append(f"You have changed: {', '.join(paths)}")
        block = Block("run_status", "\n".join([*lines, left]).strip() or "Go on.")
        transcript.say(joined([block, Block("latest_failure", _latest_failure(transcript))]), status=key, digest=digest)


def _goal(ticket: Ticket, edited: bool) -> list[str]:
    if edited:
        return ["The operator has edited the ticket. This replaces the one above:", ticket_block(ticket).text]
    asked = ticket.note.body.partition("## Criteria")[0].strip()
    more = " […]" if len(asked) > _GOAL_CHARS else ""
    lines = [f"Goal: {ticket.id} {ticket.card.title}", f"{asked[:_GOAL_CHARS]}{more}"]
    return [*filter(None, lines), *(f"Criterion: {criterion}" for criterion in ticket.criteria)]


def _budget(transcript: Transcript, status: RunStatus) -> tuple[float, str]:
    """The largest share of any limit that is used up, and what is left in words."""
    shares, left = [transcript.turns / status.turns], [f"{status.turns - transcript.turns} turns"]
    if priced := [budget for budget in status.budgets if budget.spent.usd and budget.usd]:
        shares += [budget.spent.usd / budget.usd for budget in priced]
        left.append(dollars(max(0, min(budget.usd - budget.spent.usd for budget in priced))))
    if unpriced := [budget for budget in status.budgets if budget.spent.unpriced_tokens]:
        shares += [budget.spent.unpriced_tokens / budget.tokens for budget in unpriced]
        left.append(f"{max(0, min(budget.tokens - budget.spent.unpriced_tokens for budget in unpriced)):,} tokens")
    return max(shares), f"Left for this run: {' and '.join(left)}."


def _written(transcript: Transcript) -> list[str]:
    """The files that the run has written. The opening still shows them as they were before."""
    calls = (call for call, mark in transcript.answered().values() if not mark)
    return list(dict.fromkeys(path[:200] for call in calls for path in written_paths(call)))[-_MOST_PATHS:]


def _latest_failure(transcript: Transcript) -> str:
    """The last call that failed and its result, if compaction has dropped that and the call has not passed since."""
    calls = transcript.answered()
    failed = max((number for number, (_, mark) in calls.items() if mark in ("failed", "refused")), default=None)
    if failed is None or any((part.number, part.kind) == (failed, "result") for part in transcript.window.parts):
        return ""
    call, _ = calls[failed]
    passed_since = (_aim(later) for number, (later, mark) in calls.items() if number > failed and not mark)
    return "" if _aim(call) in passed_since else f"{label(call)}\n{transcript.messages[failed]['content']}"


def _aim(call: Message) -> object:
    """What a call tries to do. A second try has the same aim, though its other arguments are corrected."""
    arguments = json.loads(call["arguments"])
    return call.get("name"), written_paths(call), [arguments.get(name) for name in ("command", "page", "path")]
