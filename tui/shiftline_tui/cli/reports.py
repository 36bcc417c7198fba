"""`status`, `report`, `context`, `bus` and `log`."""

import csv
import json
import re
import sys
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer
from rich.text import Text

from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.report import Report
from shiftline.vault.tickets import ticket_id
from shiftline_tui import ledger
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, LastOption, VaultOption, emit, say
from shiftline_tui.figures import report_card, report_table
from shiftline_tui.status import sleep_warning, summary, warnings
from shiftline_tui.text import bus_row, count, moment, plain, row

# Some spreadsheets split a cell at these, and the rest could then be a formula.
_INERT = re.compile(r"[;\t]")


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
    runs = line.runs(state="running") if now.on_duty else []
    return say(*(row((f"{run.id:<8}{run.agent:<10}", "cyan"), (f"{run.ticket} ", "bold"), run.doing) for run in runs))


def report(
    since: Annotated[str, typer.Option(help="A date, `today`, or a time ago such as 7d. Default: the start.")] = "",
    until: Annotated[str, typer.Option(help="The last day, or a time ago. Default: now.")] = "",
    by: Annotated[str, typer.Option(help="A row for each `day`, `week` or `month`.")] = "",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show what was merged, and what that took of your time and money."""
    if as_csv and as_json:
        raise typer.BadParameter("Choose --csv or --json.")
    reports = Line.find(vault).report(since, until, by)
    if as_json:
        emit(list(map(asdict, reports)) if by else asdict(reports[0]))
    elif as_csv:
        rows = list(map(_cells, reports))
        csv.writer(sys.stdout).writerows([rows[0].keys(), *(row.values() for row in rows)])
    else:
        say(report_table(reports) if by else report_card(reports[0]))


def _cells(report: Report) -> dict[str, object]:
    """Each rule's name follows its count, so that no cell can begin as a formula."""
    cells = asdict(report)
    for name in ("since", "until"):
        cells[name] = datetime.fromtimestamp(cells[name]).astimezone().isoformat(timespec="seconds")
    cells["rules"] = ", ".join(f"{times} by {_INERT.sub(' ', name)}" for name, times in report.rules.items())
    if report.by_hand and not report.measured_merges:
        cells["minutes_a_merge"] = "unmeasured"
    return cells


def context(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run, such as run-12, or a ticket for its last.")],
    turn: Annotated[int | None, typer.Option(min=1, help="The turn whose blocks to show. Default: the last.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show what a run sent on each turn: its blocks, what was cached, the cost, compactions and cache misses."""
    found = Line.find(vault).context(name)
    if turn and turn > len(found.turns):
        raise ShiftlineError(f"{found.name} has {count(len(found.turns), 'turn')}.")
    turns = found.turns[turn - 1 : turn] if turn else found.turns
    if as_json:
        return emit(records.of_ledger(found, turns))
    say(ledger.overview(found), "", plain(ledger.TURN_HEADING, "dim"))
    for one in turns:
        say(ledger.turn_row(one), *(Text("     ") + note for note in ledger.turn_notes(one)))
    say(*(part for one in turns[-1:] for part in ("", ledger.turn_blocks(one))))
    return say(*["", f"Its scouts: {', '.join(found.scouts)}"] * bool(found.scouts))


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
    for message in messages:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        say(plain(f"── {message['role']}", "bold cyan"), *filter(None, [message.get("content")]))
        say(*(plain(f"{call.get('name')} {call['arguments']}", "yellow") for call in calls))
    return None
