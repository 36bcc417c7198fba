"""The commands that account for time and money: `report` and `context`."""

import csv
import re
import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shiftline import Line, Report, ReportGroup, ShiftlineError, count
from shiftline_tui.cli import json_records
from shiftline_tui.cli.options import AllOption, JsonOption, VaultOption
from shiftline_tui.cli.output import emit, say
from shiftline_tui.cli.vaults import open_line, read_each_or_warn, read_with_origin
from shiftline_tui.render.client_report import client_markdown
from shiftline_tui.render.context import ledger_lines
from shiftline_tui.render.report import group_table, report_card, report_table, report_total
from shiftline_tui.render.text import plain

if TYPE_CHECKING:
    from shiftline import ClientReport

# Some spreadsheets split a cell at these, and the rest could then be a formula.
_CELL_SEPARATORS = re.compile(r"[;\t]")


_Rows = list[Report | ReportGroup]


def report(
    since: Annotated[str, typer.Option(help="A date, `today`, or a time ago such as 7d. Default: the start.")] = "",
    until: Annotated[str, typer.Option(help="The last day, or a time ago. Default: now.")] = "",
    by: Annotated[str, typer.Option(help="A row for each `hour`, `day`, `week`, `month`, `model` or `kind`.")] = "",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    markdown: Annotated[
        bool,
        typer.Option(
            "--markdown",
            help="Write a report for the client: what shipped and what is to come. With --all, a file in each vault.",
        ),
    ] = False,
    with_cost: Annotated[bool, typer.Option("--cost", help="With --markdown, add each ticket's model cost.")] = False,
    every_product: AllOption = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show what was merged, and how much of your time and money it took."""
    if as_csv + as_json + markdown > 1:
        raise typer.BadParameter("Choose one of --csv, --json and --markdown.")
    if (with_cost and not markdown) or (by and markdown):
        raise typer.BadParameter("--cost goes with --markdown, and --by does not.")
    if markdown:
        if every_product:
            _write_for_each_client(vault, lambda line: line.client_report(since, until), with_cost)
        else:
            sys.stdout.write(client_markdown(open_line(vault).client_report(since, until), with_cost))
        return
    found = read_with_origin(vault, every_product, lambda line: _Rows(line.report(since, until, by)))
    if as_json:
        records = [origin | asdict(report) for origin, reports in found for report in reports]
        emit(records if by or every_product else records[0])
    elif as_csv:
        rows = [
            {key: _inert(text) for key, text in origin.items()} | _csv_row(report)
            for origin, own in found
            for report in own
        ]
        csv.writer(sys.stdout).writerows([*(row.keys() for row in rows[:1]), *(row.values() for row in rows)])
    else:
        for origin, reports in found:
            if origin:
                say(plain(f"\n{origin['product']}", "bold cyan"))
            if periods := [report for report in reports if isinstance(report, Report)]:
                say(report_table(periods) if by else report_card(periods[0]))
            else:
                say(group_table([group for group in reports if isinstance(group, ReportGroup)]))
        if every_product and (periods := [one for _, own in found for one in own if isinstance(one, Report)]):
            say("", report_total(periods))


def _write_for_each_client(vault: Path | None, read: "Callable[[Line], ClientReport]", with_cost: bool) -> None:
    """Write each product's report into its own vault, so that no file or folder holds two clients' work."""
    for product, found in read_each_or_warn(vault, read):
        file = product.vault / ".shiftline" / "reports" / f"{found.since}-to-{found.until}.md"
        file.parent.mkdir(exist_ok=True)
        file.write_text(client_markdown(found, with_cost), encoding="utf-8")
        sys.stdout.write(f"{file}\n")


def _inert(text: str) -> str:
    """Keep a spreadsheet from reading a product's name as a formula."""
    return re.sub(r"^(?=[=+@-])", "'", _CELL_SEPARATORS.sub(" ", text).strip())


def _csv_row(report: Report | ReportGroup) -> dict[str, object]:
    """The report as CSV cells. Each rule's name follows its count, so that no cell can begin as a formula."""
    cells = asdict(report)
    for name in ("since", "until"):
        cells[name] = datetime.fromtimestamp(cells[name]).astimezone().isoformat(timespec="seconds")
    if isinstance(report, ReportGroup):
        return cells | {"group": _inert(report.group)}
    cells["rules"] = ", ".join(
        f"{merges} by {_CELL_SEPARATORS.sub(' ', name)}" for name, merges in report.rules.items()
    )
    cells["rule_records"] = " ".join(_CELL_SEPARATORS.sub(" ", record.sentence) for record in report.rule_records)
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
    ledger = open_line(vault).context(name)
    if turn and turn > len(ledger.turns):
        raise ShiftlineError(f"{ledger.name} has {count(len(ledger.turns), 'turn')}.")
    turns = ledger.turns[turn - 1 : turn] if turn else ledger.turns
    if as_json:
        emit(json_records.of_ledger(ledger, turns))
        return
    say(*ledger_lines(ledger, turns))
    if ledger.scouts:
        say("", f"Its scouts: {', '.join(ledger.scouts)}")
