"""The hand-off for a ticket that needs no change: a question, or something that the product already does."""

from shiftline.agents.record import RunRecord
from shiftline.agents.tools.base import AnyTool, Arguments, Prose, ToolResult
from shiftline.repo.mirror import Mirror
from shiftline.requests.types.no_change import NoChange
from shiftline.vault.store import Vault

# An outside agent has no such tool, and begins its closing words with this instead.
NO_CHANGE_WORDS = "No change is needed:"


class SubmitNoChange(Arguments):
    """End with an answer, and its evidence, if the ticket is only a question or is already done."""

    name = "submit_no_change"
    answer: Prose


def no_change_tool(record: RunRecord, vault: Vault, mirror: Mirror) -> AnyTool:
    """The tool suspends the run. The run resumes, with the reason, only if the operator rejects the answer."""

    def use(given: SubmitNoChange) -> ToolResult:
        decided = record.decision(no_change_request(record, vault, mirror, given.answer, record.call))
        text = f"The operator does not accept that. Go on with the ticket. Their reason: {decided.reply}"
        return ToolResult(text, lasts=True)

    return SubmitNoChange.tool(use, repeatable=True)


def no_change_request(record: RunRecord, vault: Vault, mirror: Mirror, answer: str, call: str) -> NoChange:
    ticket = record.ticket
    assert ticket
    card = vault.board().find(ticket)
    detail = f"The {record.role.name} answers:\n\n{answer}"
    if mirror.tip(ticket):
        detail += "\n\nThe ticket has earlier work, which stays unmerged."
    return NoChange(
        ticket=ticket,
        cause=f"no_change:{call}",
        title=f"No change is needed: {card.title}",
        detail=detail,
        by=record.role.name,
        path=card.path,
        digest=record.transcript.last("digest"),
    )
