"""`report` and `context`."""

import csv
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
from shiftline_tui import ledger
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.figures import report_card, report_table
from shiftline_tui.text import count, plain

# Some spreadsheets split a cell at these, and the rest could then be a formula.
_INERT = re.compile(r"[;\t]")


def report(
    since: Annotated[str, typer.Option(help="A date, `today`, or a time ago such as 7d. Default: the start.")] = "",
    until: Annotated[str, typer.Option(help="The last day, or a time ago. Default: now.")] = "",
    by: Annotated[str, typer.Option(help="A row for each `hour`, `day`, `week` or `month`.")] = "",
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
