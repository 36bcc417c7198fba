"""`status`, `bus` and `log`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shiftline.line import Line
from shiftline.vault.tickets import ticket_id
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, LastOption, VaultOption, emit, say
from shiftline_tui.status import sleep_warning, summary, warnings
from shiftline_tui.text import bus_row, moment, plain, row
from shiftline_tui.transcript import NOTHING_KEPT


def status(
    seen: Annotated[bool, typer.Option("--seen", help="Show changes to the boundary for the last time.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show whether the engine runs, what waits, and today's spend."""
    line = Line.find(vault)
    now = line.status()
    if seen:
        line.acknowledge(now.boundary_changes)
    if as_json:
        return emit(asdict(now))
    say(summary(now), *(plain(warning, "bold yellow") for warning in warnings(now)))
    say(*(f"  {change}" for change in now.boundary_changes), *sleep_warning(now))
    if now.boundary_changes and not seen:
        say(plain("`shiftline status --seen` stops showing these.", "dim"))
    say(*(f"{one.ticket or ''} {one.progress}".strip() for one in line.decided()))
    runs = line.runs(state="running") if now.on_duty else []
    return say(*(row((f"{run.id:<8}{run.agent:<10}", "cyan"), (f"{run.ticket} ", "bold"), run.doing) for run in runs))


def bus(
    ticket: Annotated[str | None, typer.Argument(help="Only this ticket's lines.")] = None,
    last: LastOption = 200,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show the bus: a line for each move, and messages."""
    lines = Line.find(vault).bus(ticket and ticket_id(ticket), last or -1)
    emit(list(map(asdict, lines))) if as_json else say(*map(bus_row, lines) if lines else ["The bus is empty."])


def log(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A ticket, or a run for its transcript.")] = None,
    last: LastOption = 200,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show the journal's events, or what a run's model was sent and answered."""
    line = Line.find(vault)
    if name and name.startswith("run-"):
        return _transcript(line, name, as_json)
    events = [records.of_entry(entry) for entry in line.log(name and ticket_id(name), last or -1)]
    if name and not events:
        line.card(name)
    if as_json:
        return emit(events)
    for event in events:
        rest = {key: value for key, value in event.items() if value and key not in ("seq", "at", "type", "ticket")}
        facts = " ".join(f"{key}={json.dumps(value, ensure_ascii=False)[:80]}" for key, value in rest.items())
        say(
            row(
                (moment(event["at"]), "dim"),
                (f" {event['ticket'] or '':<6}", "bold"),
                (event["type"], "cyan"),
                f" {facts}",
            )
        )
    return None


def _transcript(line: Line, run: str, as_json: bool) -> None:
    messages = line.transcript(run)
    if as_json:
        return emit(messages)
    say(*[NOTHING_KEPT] * (not messages))
    for message in messages:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        say(plain(f"── {message['role']}", "bold cyan"), *filter(None, [message.get("content")]))
        say(*(plain(f"{call.get('name')} {call['arguments']}", "yellow") for call in calls))
    return None
