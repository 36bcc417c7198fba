"""`add`, `list` and `move`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from shiftline.line import Line
from shiftline.vault.tickets import LANES, Card, one_of
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say, say_rows


def add(
    title: str,
    lane: Annotated[str, typer.Option(help="`ready` skips the planner; `backlog` spends nothing.")] = "idea",
    body: Annotated[str, typer.Option(help="What you want, in markdown.")] = "",
    after: Annotated[list[str] | None, typer.Option(help="A ticket that must be done first. Repeatable.")] = None,
    decision: Annotated[str, typer.Option(help="The decision that it serves.")] = "",
    priority: Annotated[str, typer.Option(help="urgent, high, normal or low.")] = "normal",
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Add a ticket and print its id."""
    added = Line.find(vault).add(title, lane=lane, body=body, after=after or [], decision=decision, priority=priority)
    emit(records.of_card(added)) if as_json else say(added.id or "")


def list_(
    lane: Annotated[str | None, typer.Option(help="Only this lane.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """List the tickets, unreadable ones included."""
    wanted = lane and one_of(LANES, lane, "lane")
    cards = [card for card in Line.find(vault).tickets() if not wanted or card.lane == wanted]
    if as_json:
        return emit([records.of_card(card) for card in cards])
    if not cards:
        return say('No tickets. `shiftline add "TITLE"` makes one.')
    return say_rows(row for card in cards for row in _rows(card))


def _rows(card: Card) -> Iterator[list[tuple[str, str]]]:
    urgency = f" ({card.priority})" * (card.priority != "normal")
    yield [(f"{card.id or '-':<7}", "bold"), (f"{card.lane or '?':<9} ", "cyan"), (card.title, ""), (urgency, "dim")]
    if card.problem:
        yield [(f"       ! {card.problem}", "red")]


def move(
    name: Annotated[str, typer.Argument(metavar="ID")],
    lane: str,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Move a ticket by hand. That stops its run and voids its requests."""
    moved = Line.find(vault).move(name, lane)
    emit(records.of_card(moved)) if as_json else say(f"{moved.id} is in {moved.lane}.")
