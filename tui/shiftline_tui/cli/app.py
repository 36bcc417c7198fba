"""The `shiftline` command."""

import os
import sqlite3
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.redact import redact
from shiftline_tui.cli import engine, gate, importing, memory, merges, reports, start, tickets
from shiftline_tui.cli.common import VaultOption, say

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)

_COMMANDS: dict[str, list[Any]] = {
    "Start": [start.demo, start.init, importing.import_, start.doctor],
    "Tickets": [tickets.add, tickets.list_, tickets.show, tickets.move],
    "Engine": [engine.tick, engine.run, engine.service, engine.stop, engine.pause, engine.resume, engine.post],
    "Decide": [gate.inbox, gate.approve, gate.reject, gate.answer, merges.comment],
    "Merges": [merges.take, merges.revert, merges.prune, merges.policy],
    "Memory": [
        memory.search,
        memory.facts,
        memory.retract,
        memory.decisions,
        memory.skills,
        memory.brief,
        memory.restore,
    ],
    "Look": [reports.status, reports.report, reports.context, reports.bus, reports.log],
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(_command.__name__.rstrip("_"), rich_help_panel=_panel)(_command)


@app.callback(invoke_without_command=True)
def room(
    context: typer.Context,
    vault: VaultOption = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Open the room with every action off.")] = False,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A production line for software. With no command, opens the control room."""
    if show_version:
        say(f"shiftline {version('shiftline')}")
        raise typer.Exit
    if vault:
        os.environ["SHIFTLINE_VAULT"] = str(Path(vault).expanduser().resolve())
    if context.invoked_subcommand is None:
        line = Line.find()
        if not start.has_terminal():
            raise ShiftlineError("The control room needs a terminal. Try `shiftline status` or `shiftline --help`.")
        from shiftline_tui.room.app import open_room

        open_room(line, read_only=read_only)


def main() -> None:
    try:
        app()
    except Exception as error:
        if os.environ.get("SHIFTLINE_DEBUG"):
            raise
        expected = isinstance(error, ShiftlineError | OSError | sqlite3.Error)
        text = str(error) if expected else f"Unexpected {type(error).__name__}: {error}. SHIFTLINE_DEBUG=1 shows where."
        say(redact(text), error=True)
        sys.exit(1)
