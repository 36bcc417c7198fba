"""The `shiftline` command."""

import os
import sqlite3
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.redact import redact
from shiftline_tui.cli.common import VaultOption, has_terminal, say

# Each panel's commands, by the module that holds them. Only the one that is asked for is imported.
_PANELS = {
    "Start": "start:demo start:init importing:import start:doctor backups:backup",
    "Tickets": "tickets:add tickets:list show:show tickets:move",
    "Engine": "engine:tick engine:run engine:service engine:stop engine:pause engine:resume engine:post engine:mcp",
    "Decide": "gate:inbox gate:approve gate:reject gate:answer merges:comment",
    "Merges": "merges:take merges:revert merges:prune merges:policy",
    "Memory": "memory:search memory:facts memory:retract memory:decisions memory:skills memory:brief memory:restore",
    "Look": "looking:status reports:report reports:context looking:bus looking:log",
}
_COMMANDS = {
    name: (module, panel)
    for panel, names in _PANELS.items()
    for module, name in (one.split(":") for one in names.split())
}


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(room)
    for name in names:
        module, panel = _COMMANDS[name]
        members = vars(import_module(f"shiftline_tui.cli.{module}"))
        app.command(name, rich_help_panel=panel)(members.get(f"{name}_") or members[name])
    return app


def room(
    context: typer.Context,
    vault: VaultOption = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Open the room with every action off.")] = False,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A production line for software. With no command, opens the control room."""
    if show_version:
        from importlib.metadata import version

        say(f"shiftline {version('shiftline')}")
        raise typer.Exit
    if vault:
        os.environ["SHIFTLINE_VAULT"] = str(Path(vault).expanduser().resolve())
    if context.invoked_subcommand is None:
        line = Line.find()
        if not has_terminal():
            raise ShiftlineError("The control room needs a terminal. Try `shiftline status` or `shiftline --help`.")
        from shiftline_tui.room.app import open_room

        open_room(line, read_only=read_only)


def main() -> None:
    try:
        application(_asked_for(sys.argv[1:]))()
    except Exception as error:
        if os.environ.get("SHIFTLINE_DEBUG"):
            raise
        expected = isinstance(error, ShiftlineError | OSError | sqlite3.Error)
        text = str(error) if expected else f"Unexpected {type(error).__name__}: {error}. SHIFTLINE_DEBUG=1 shows where."
        say(redact(text), error=True)
        sys.exit(1)


def _asked_for(words: list[str]) -> Iterable[str]:
    if "_SHIFTLINE_COMPLETE" in os.environ:
        return _COMMANDS
    while words[:1] in (["--vault"], ["--read-only"]):
        words = words[2 if words[0] == "--vault" else 1 :]
    return words[:1] if not words or words[0] in _COMMANDS else _COMMANDS
