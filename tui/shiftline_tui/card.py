"""A request as the operator reads it, in the room and on the command line."""

from string import ascii_lowercase

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline.gate.consequences import consequences, way_back
from shiftline.journal.terms import Action, Dispute
from shiftline.journal.views import Request
from shiftline_tui.evidence import evidence_rows, forge_checks
from shiftline_tui.text import count, plain

_VERBS = {"approved": "Approve", "answered": "Answer", "rejected": "Reject"}


def heading(request: Request) -> str:
    return " ".join(filter(None, [request.id, request.asks.kind, request.ticket]))


def card(request: Request, left_to_you: str = "", frees: int = 0) -> RenderableType:
    asks = request.asks
    facts = labelled()
    parts: list[RenderableType] = [plain(asks.title, "bold")]
    if request.result:
        parts.append(plain(request.result, "yellow"))
    if asks.evidence:
        for label, value in evidence_rows(asks.evidence, asks.commit or ""):
            facts.add_row(label, value)
            if label == "Checks" and request.pull:
                facts.add_row("Forge", forge_checks(request.pull))
        if request.pull:
            facts.add_row("Pull", plain(request.pull.url))
        if left_to_you:
            facts.add_row("Rule", plain(left_to_you))
        if request.state == "open":
            facts.add_row("Approve", plain(consequences(asks)["approved"]))
        return Group(*parts, _with_outlook(facts, request, frees))
    if asks.action:
        parts += [Text(), action_facts(asks.action, asks.commit or "")]
    if asks.dispute:
        parts += [Text(), sides(asks.dispute)]
    if detail := asks.detail.removeprefix(asks.title).strip():
        parts += [Text(), plain(detail)]
    if request.state == "open":
        for verdict, effect in consequences(asks).items():
            facts.add_row(_VERBS[verdict], plain(effect))
    return Group(*parts, Text(), _with_outlook(facts, request, frees))


def _with_outlook(facts: Table, request: Request, frees: int) -> Table:
    if others := max(frees - bool(request.ticket), 0):
        facts.add_row("Frees", count(others, "more ticket" if request.ticket else "ticket"))
    if request.state == "open" and (undo := way_back(request.asks)):
        facts.add_row("Undo", plain(undo))
    return facts


def action_facts(action: Action, commit: str) -> Table:
    """The command is folded and never cut, and each of its lines is marked, so that no part of it can hide."""
    facts = labelled()
    for number, line in enumerate(action.command.split("\n")):
        facts.add_row("+" if number else "Command", plain(line, "bold yellow"))
    if action.then:
        facts.add_row("Then", plain(action.then, "bold yellow"))
    facts.add_row("Folder", plain(action.folder))
    what = "the base, freshly checked out" if action.on_host else "the base with these manifests"
    facts.add_row("Commit", plain(f"{commit[:7]}, {what}"))
    return facts


def sides(dispute: Dispute) -> Table:
    table = labelled()
    for number, (letter, side) in enumerate(zip(ascii_lowercase, dispute.sides, strict=False)):
        says = plain(f'"{side.says}"' if dispute.prose else side.says, "bold")
        rank = Text(" ranks highest" * (number == dispute.holds), "green")
        table.add_row(f"({letter})", Text.assemble(says, "\n", plain(side.path, "dim"), rank))
    return table


def labelled() -> Table:
    facts = Table.grid(padding=(0, 1))
    facts.add_column(style="dim", no_wrap=True)
    facts.add_column(overflow="fold")
    return facts
