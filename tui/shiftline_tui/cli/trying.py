"""The `try` command."""

import os
import shlex
import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Annotated
from urllib.parse import urlsplit

import typer
from rich.text import Text

from shiftline import Tryout, TryoutEdits, count
from shiftline_tui.cli.options import VaultOption
from shiftline_tui.cli.output import has_terminal, say
from shiftline_tui.cli.progress import StepProgress
from shiftline_tui.cli.relaying import through_pipes, through_terminal
from shiftline_tui.cli.vaults import open_line
from shiftline_tui.render.text import diff_style, plain
from shiftline_tui.room.page_server import tunnel_command

_PATCH_LINES = 200


def try_(
    name: Annotated[str, typer.Argument(metavar="ID", help="A request (R-41) or a ticket (T-12).")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Run this in place of a shell.")
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Add what is edited to the change, without asking.")] = False,
    vault: VaultOption = None,
) -> None:
    """Start a change in the sandbox, with its data, and open a shell beside it. Your edits there can join it."""
    line = open_line(vault)
    # A dropped connection ends the block in the ordinary way, which saves the edits.
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, _leave)
    tryout = None
    try:
        with ExitStack() as stack:
            with StepProgress() as steps:
                steps.start(f"starting {name}")
                tryout = stack.enter_context(line.try_out(name))
            say(*_welcome(tryout, has_shell=not command), error=True)
            relay = through_terminal if has_terminal() else through_pipes
            code = relay(partial(tryout.run, _script(tryout, command or [])))
        if tryout.edits:
            _offer_to_keep(tryout.name, tryout.edits, keep)
    finally:
        if tryout and tryout.edits:
            _say_where(tryout.name, tryout.edits)
    raise typer.Exit(code if command else 0)


def _leave(number: int, _: object) -> None:
    # A second signal must not cut the saving short.
    signal.signal(number, lambda *_: None)
    sys.exit(128 + number)


def _welcome(tryout: Tryout, *, has_shell: bool) -> Iterator[Text]:
    def entry(label: str, text: str, style: str = "") -> Text:
        return plain(f"{label:<9}", "dim") + plain(text, style)

    yield from (plain(problem, "yellow") for problem in tryout.problems)
    if tryout.address:
        yield entry("Open", tryout.address, "bold cyan")
        if tryout.login:
            yield entry("Log in", "   ".join(f"{field}: {value}" for field, value in tryout.login.items()))
        yield entry("Over SSH", tunnel_command(urlsplit(tryout.address).port or 80))
    if has_shell:
        yield plain(f"This is a sandboxed copy of {tryout.name}, with its own data and no network.")
        yield entry("git diff base", "  shows the change")
        if tryout.address:
            yield entry("logs, restart", "  show the product's output, and start it again")
        yield entry("exit         ", "  ends it, and asks whether to keep your edits")


def _script(tryout: Tryout, command: list[str]) -> str:
    """One word is a script, and several are a program with its arguments."""
    script = shlex.join(command) if command[1:] else "".join(command)
    if not has_terminal():
        return script or 'exec "$SHELL"'
    variables = shlex.join([f"TERM={os.environ.get('TERM', 'xterm')}", f"PS1={tryout.name} \\w $ "])
    return f"export {variables}; unset NO_COLOR GIT_EDITOR\n" + (script or 'exec "$SHELL" --norc')


def _offer_to_keep(name: str, edits: TryoutEdits, keep: bool) -> None:
    should_ask = edits.can_keep and not keep and has_terminal()
    if should_ask:
        lines = edits.patch.splitlines()
        say("", *(plain(line, diff_style(line, "dim")) for line in lines[:_PATCH_LINES]))
        if more := lines[_PATCH_LINES:]:
            say(plain(f"… and {count(len(more), 'more line')}, in {edits.file}", "yellow"))
    if edits.can_keep and (keep or should_ask):
        message = [f"Commit message: {edits.message}"] if edits.message else []
        say("", plain(f"Edited: {', '.join(edits.paths)}", "bold"), *message, error=True)
    if should_ask:
        # Keys that were meant for the shell must not answer.
        termios.tcflush(0, termios.TCIFLUSH)
        keep = typer.confirm(f"Add these edits to {name}? The checks then run again, with no developer.", default=None)
    if keep and edits.file:
        say(edits.keep(), error=True)


def _say_where(name: str, edits: TryoutEdits) -> None:
    if edits.file and edits.file.exists():
        say(f"Your edits to {', '.join(edits.paths)} are saved, and are no part of {name}.", error=True)
        again = f"shiftline try {name} --keep -- git apply < {shlex.quote(str(edits.file))}"
        say(f"To add them: {again}" if edits.can_keep else f"They are in {edits.file}.", error=True)
    if edits.side_work:
        say(f"Your stash or other branch is saved in {edits.side_work}.", error=True)
