"""All that is known of one ticket, as the operator reads it in the room and on the command line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from rich.text import Text

from shiftline.config import ConfigError
from shiftline.errors import ShiftlineError
from shiftline.journal.views import Request, Run, Spend
from shiftline.line import Line
from shiftline.memory.sources import Source
from shiftline.vault.tickets import Card, Ticket
from shiftline_tui.knowledge import decision_row
from shiftline_tui.text import cost, count, plain, row


@dataclass(frozen=True)
class Dossier:
    """`ticket` is None where its note cannot be read."""

    card: Card
    ticket: Ticket | None
    why: str | None
    chain: list[Source]
    links: dict[str, str | None]
    runs: list[Run]
    spend: Spend
    waiting: list[Request]
    actions: list[Request]

    @property
    def body(self) -> str:
        return self.ticket.note.body.strip() if self.ticket else ""


def dossier_of(line: Line, name: str) -> Dossier:
    card, ticket = line.card(name), None
    with suppress(ShiftlineError):
        ticket = line.vault.ticket(card)
    try:
        why = next(iter(line.why([name]).values()))
    except ConfigError as error:
        why = card.problem or str(error)
    asked = line.requests(card.id or "")
    return Dossier(
        card=card,
        ticket=ticket,
        why=why,
        chain=line.memory.chain(card),
        links=line.memory.links(ticket) if ticket else {},
        runs=line.runs(ticket=card.id or ""),
        spend=line.spend(ticket=card.id or ""),
        waiting=[request for request in asked if request.state == "open"],
        actions=[request for request in asked if request.asks.action and request.state == "closed"],
    )


def dossier_card(one: Dossier) -> Iterator[Text]:
    card = one.card
    yield plain(f"{card.id} {card.title}", "bold")
    yield Text(card.lane or "?", "cyan") + plain(f": {one.why}")
    yield from (Text(f"{asked.id} {asked.asks.kind}: ", "yellow") + plain(asked.asks.title) for asked in one.waiting)
    facts: list[object] = [card.path, f"{card.priority} priority", card.after and f"after {', '.join(card.after)}"]
    facts += [card.old_id and f"was {card.old_id}"]
    facts += [
        one.spend.calls and f"{cost(one.spend.usd, one.spend.unpriced_calls)} in {count(one.spend.calls, 'call')}"
    ]
    yield plain(", ".join(map(str, filter(None, facts))), "dim")
    yield from (Text("under ") + decision_row(source) for source in one.chain)
    if card.decision and not one.chain:
        yield plain(f"under {card.decision}, which is not in decisions/", "yellow")
    yield from (plain(f"links to {path or f'{link}, which is no note'}", "dim") for link, path in one.links.items())
    if one.body:
        body = plain(f"\n{one.body}")
        body.highlight_regex(r"(?m)^#+ .*", "bold")
        body.highlight_regex(r"`[^`\n]+`", "cyan")
        yield body
    for request in one.actions:
        yield Text(f"\n{request.id} {request.asks.kind}: ", "bold") + plain(request.asks.title)
        yield plain(request.reply or request.result)
    yield from [Text()] * bool(one.runs)
    yield from (
        row((f"{run.id:<8}", "bold"), f"{run.agent:<10} {run.state}", (f"  {run.doing}", "dim")) for run in one.runs
    )
