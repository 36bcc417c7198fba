"""`show`."""

import re
from typing import Annotated

import typer
from rich.text import Text

from shiftline.line import Line
from shiftline.vault.tickets import ticket_id
from shiftline_tui import knowledge
from shiftline_tui.card import card, heading
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.diff import View, diff_lines
from shiftline_tui.dossier import dossier_card, dossier_of
from shiftline_tui.text import row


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
    return say(Text("\n").join(one.styled() for one in lines))


def _show_note(line: Line, name: str, as_json: bool) -> None:
    found = line.memory.note(name)
    if found.source.kind == "decision":
        branch = line.memory.decision(found.source.path)
        return emit(records.of_branch(branch)) if as_json else say(knowledge.branch_card(branch))
    record = records.of_fact(found) if found.source.kind == "fact" else records.of_note(found)
    return emit({**record, "body": found.source.text}) if as_json else say(knowledge.note_card(found))


def _show_ticket(line: Line, name: str, as_json: bool) -> None:
    found = dossier_of(line, name)
    emit(records.of_dossier(found)) if as_json else say(*dossier_card(found))
