"""The `fix` command."""

from typing import Annotated

import typer

from shiftline import ShiftlineError, type_of
from shiftline_tui.cli.options import VaultOption
from shiftline_tui.cli.setup import setup
from shiftline_tui.cli.vaults import open_line

# The commands that a request may offer.
_COMMANDS = {"setup": setup}


def fix(
    name: Annotated[str, typer.Argument(metavar="ID", help="A request, such as R-41.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Pass --yes to the command that it offers.")] = False,
    vault: VaultOption = None,
) -> None:
    """Run the fix that a request offers, such as `setup` when set-up fails on the base. You confirm what it changes."""
    request = open_line(vault).request(name)
    if request.state != "open":
        raise ShiftlineError(f"{request.id} no longer waits for you.")
    if not (offered := type_of(request).card().fix):
        raise ShiftlineError(f"{request.id} offers no fix. `shiftline show {request.id}` lists your choices.")
    _COMMANDS[offered.command](yes=yes, vault=vault)
