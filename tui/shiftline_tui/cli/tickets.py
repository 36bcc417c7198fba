"""`add`, `list`, `show` and `move`."""

import re
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer
from rich.text import Text

from shiftline.config import ConfigError
from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.vault.tickets import LANES, one_of, ticket_id
from shiftline_tui import knowledge
from shiftline_tui.card import card, heading
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.diff import View, diff_lines
from shiftline_tui.text import cost, count, plain, row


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
    lines = []
    for one in cards:
        urgency = "" if one.priority == "normal" else f" ({one.priority})"
        lines.append(
            row((f"{one.id or '-':<7}", "bold"), (f"{one.lane or '?':<9} ", "cyan"), one.title, (urgency, "dim"))
        )
        if one.problem:
            lines.append(plain(f"       ! {one.problem}", "red"))
    return say(Text("\n").join(lines) if lines else 'No tickets. `shiftline add "TITLE"` makes one.')


def show(
    name: Annotated[str, typer.Argument(metavar="ID", help="A ticket (T-12), request (R-41), decision, fact or note.")],
    whole: Annotated[bool, typer.Option("--whole", help="All of a change: unfolded, and what you saw before.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show a ticket and why it is not running, a request with its evidence and diff, or any other note."""
    line = Line.find(vault)
    if re.fullmatch(r"[Rr]-?\d+", name):
        return _show_request(line, name, whole, as_json)
    is_ticket = re.fullmatch(r"T-\d+", ticket_id(name)) or line.vault.board().once_called(name)
    return (_show_ticket if is_ticket else _show_note)(line, name, as_json)


def move(
    name: Annotated[str, typer.Argument(metavar="ID")],
    lane: str,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Move a ticket by hand. That stops its run and voids its requests."""
    moved = Line.find(vault).move(name, lane)
    emit(records.of_card(moved)) if as_json else say(f"{moved.id} is in {moved.lane}.")


def _show_request(line: Line, name: str, whole: bool, as_json: bool) -> None:
    request = line.request(name)
    reading = line.merges.reading(request)
    if as_json:
        return emit({**records.of_request(request), **records.of_reading(reading)})
    if request.state == "open":
        line.merges.viewed(request)
    findings = request.asks.evidence.findings if request.asks.evidence else []
    lines = diff_lines(reading, findings, View(whole, whole, "--whole", "--whole"))
    say(row((heading(request), "bold"), f"  {request.state}"), card(request, line.merges.left_to_you(request)))
    return say(Text("\n").join(plain(one.text, one.style) for one in lines))


def _show_note(line: Line, name: str, as_json: bool) -> None:
    found = line.memory.note(name)
    if found.source.kind == "decision":
        branch = line.memory.decision(found.source.path)
        return emit(records.of_branch(branch)) if as_json else say(knowledge.branch_card(branch))
    record = records.of_fact(found) if found.source.kind == "fact" else records.of_note(found)
    return emit({**record, "body": found.source.text}) if as_json else say(knowledge.note_card(found))


def _show_ticket(line: Line, name: str, as_json: bool) -> None:
    found = line.card(name)
    ticket, why = None, found.problem
    with suppress(ShiftlineError):
        ticket = line.ticket(name)
    try:
        why = next(iter(line.why([name]).values()))
    except ConfigError as error:
        why = why or str(error)
    body, runs, spent = (
        ticket.note.body.strip() if ticket else "",
        line.runs(ticket=found.id or ""),
        line.spend(ticket=found.id or ""),
    )
    asked = line.requests(found.id or "")
    waiting = [request for request in asked if request.state == "open"]
    actions = [request for request in asked if request.asks.action and request.state == "closed"]
    chain, links = line.memory.chain(found), line.memory.links(ticket) if ticket else {}
    if as_json:
        criteria = [asdict(criterion) for criterion in ticket.criteria] if ticket else []
        more = {"why": why, "body": body, "spec": ticket.spec if ticket else "", "criteria": criteria}
        return emit(
            {
                **records.of_card(found),
                **more,
                "chain": list(map(records.of_decision, chain)),
                "links": links,
                "runs": list(map(asdict, runs)),
                "spend": asdict(spent),
                "requests": [r.id for r in waiting],
                "actions": list(map(records.of_request, actions)),
            }
        )
    say(row((f"{found.id} {found.title}", "bold")), row((f"{found.lane or '?'}", "cyan"), f": {why}"))
    say(*(row((f"{request.id} {request.asks.kind}: ", "yellow"), request.asks.title) for request in waiting))
    after = f", after {', '.join(found.after)}" if found.after else ""
    was = f", was {found.old_id}" if found.old_id else ""
    say(plain(f"{found.path}, {found.priority} priority{after}{was}", "dim"))
    say(*(Text("under ") + knowledge.decision_row(one) for one in chain))
    if found.decision and not chain:
        say(plain(f"under {found.decision}, which is not in decisions/", "yellow"))
    say(*(plain(f"links to {path or f'{link}, which is no note'}", "dim") for link, path in links.items()))
    say(*(["", body] if body else []))
    for request in actions:
        say(
            "",
            row((f"{request.id} {request.asks.kind}: ", "bold"), request.asks.title),
            request.reply or request.result,
        )
    if runs:
        say(
            "",
            *(row((f"{run.id:<8}", "bold"), f"{run.agent:<10} {run.state}", (f"  {run.doing}", "dim")) for run in runs),
        )
        say(f"Cost: {cost(spent.usd, spent.unpriced_calls)} in {count(spent.calls, 'call')}")
    return None
