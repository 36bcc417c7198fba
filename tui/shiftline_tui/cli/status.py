"""The commands that show what the line is doing: `status`, `bus` and `log`."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from shiftline import Digest, Line, ticket_id
from shiftline_tui.cli import json_records
from shiftline_tui.cli.options import AllOption, JsonOption, LastOption, VaultOption
from shiftline_tui.cli.output import emit, say
from shiftline_tui.cli.vaults import open_line, read_each
from shiftline_tui.render.status import sleep_warning, summary, total_summary, unread_merges, warnings, workers_row
from shiftline_tui.render.text import bus_row, plain, row, timestamp
from shiftline_tui.render.transcript import NO_TRANSCRIPT


def status(
    seen: Annotated[
        bool, typer.Option("--seen", help="Show unread merges and changes to the boundary for the last time.")
    ] = False,
    every_product: AllOption = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show whether the engine runs, what waits, what merged unread, and today's spend."""
    if every_product:
        if seen:
            raise typer.BadParameter("--seen is for one product, whose changes it shows.")
        _print_all(vault, as_json)
        return
    line = open_line(vault)
    current = line.status()
    now, digest = time.time(), _digest(line)
    if seen:
        line.acknowledge(current.boundary_changes)
        line.visit(now)
    workers = line.workers() if current.workers_queue else None
    runs = line.runs(state="running") if current.on_duty else []
    if as_json:
        running = [{"id": run.id, "ticket": run.ticket, "agent": run.agent, "activity": run.activity} for run in runs]
        emit(
            asdict(current)
            | {"workers": workers and asdict(workers), "merged_unread": _unread_records(digest), "running": running}
        )
        return
    say(summary(current), *(plain(warning, "bold yellow") for warning in warnings(current)))
    say(*(f"  {change}" for change in current.boundary_changes), *sleep_warning(current))
    if current.boundary_changes and not seen:
        say(plain("`shiftline status --seen` stops showing these.", "dim"))
    if workers:
        say(workers_row(workers), plain(f"To start one: {workers.command}", "dim"))
    for request in line.decided():
        say(f"{request.ticket or ''} {request.progress}".strip())
    for run in runs:
        say(row((f"{run.id:<8} {run.agent:<9} ", "cyan"), (f"{run.ticket} ", "bold"), run.activity))
    say(*unread_merges(digest))


def _digest(line: Line) -> Digest:
    return line.digest(line.last_visit())


def _unread_records(digest: Digest) -> list[json_records.Record]:
    return [
        {
            "id": one.id,
            "ticket": one.ticket,
            "title": one.asks.title,
            "decided_by": one.decided_by,
            "fault": digest.faults.get(one.id),
        }
        for one in digest.unread
    ]


def _print_all(vault: Path | None, as_json: bool) -> None:
    found = list(read_each(vault, Line.status))
    if as_json:
        emit(
            [
                (asdict(own) if own else {"problem": product.problem}) | json_records.of_product(product)
                for product, own in found
            ]
        )
        return
    for product, own in found:
        say(summary(own, product.name) if own else plain(f"{product.name}  cannot be read: {product.problem}", "red"))
        say(*(plain(f"  {warning}", "bold yellow") for warning in (warnings(own) if own else ())))
        say(
            *(Text("  ") + text for text in (unread_merges(_digest(product.line))[:-1] if own and product.line else ()))
        )
    say(total_summary([own for _, own in found if own]))


def bus(
    ticket: Annotated[str | None, typer.Argument(help="Only this ticket's lines.")] = None,
    last: LastOption = 200,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show the bus: a line for each move, and messages."""
    lines = open_line(vault).bus(ticket and ticket_id(ticket), last or -1)
    if as_json:
        emit(list(map(asdict, lines)))
    elif lines:
        say(*map(bus_row, lines))
    else:
        say("The bus is empty.")


def log(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A ticket, or a run for its transcript.")] = None,
    last: LastOption = 200,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show the journal's events, or what a run's model was sent and answered."""
    line = open_line(vault)
    if name and name.startswith("run-"):
        _print_transcript(line, name, as_json)
        return
    events = [json_records.of_entry(entry) for entry in line.log(name and ticket_id(name), last or -1)]
    if name and not events:
        line.card(name)  # Raises if there is no such ticket.
    if as_json:
        emit(events)
    else:
        say(*map(_event_row, events))


def _event_row(event: json_records.Record) -> Text:
    fields = " ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)[:80]}"
        for key, value in event.items()
        if value and key not in ("seq", "at", "type", "ticket")
    )
    ticket = f" {event['ticket'] or '':<6} "
    return row((timestamp(event["at"]), "dim"), (ticket, "bold"), (event["type"], "cyan"), f" {fields}")


def _print_transcript(line: Line, run: str, as_json: bool) -> None:
    messages = line.transcript(run)
    if as_json:
        emit(messages)
        return
    if not messages:
        say(NO_TRANSCRIPT)
    for message in messages:
        say(plain(f"── {message['role']}", "bold cyan"))
        if message.get("content"):
            say(message["content"])
        for call in message.get("tool_calls", []):
            function = call["function"]
            say(plain(f"{function.get('name')} {function['arguments']}", "yellow"))
