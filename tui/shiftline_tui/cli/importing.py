"""`import`."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from shiftline.errors import ShiftlineError
from shiftline.importing.plan import Account
from shiftline.line import Line
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.text import count, plain

_EVERY_FILES = 250


def import_(
    path: Annotated[Path, typer.Argument(help="A Backlog.md board, a folder of decision records, or skills.")],
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Bring in tickets, decisions and skills. It starts no work, and a second run adds only what is new."""
    from rich.progress import MofNCompleteColumn, Progress

    line, console = Line.find(vault), Console(stderr=True)
    with Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Reading", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, description="Writing", completed=done, total=total)
            if not (console.is_terminal or as_json) and (done % _EVERY_FILES == 0 or done == total):
                say(f"{done} of {total} written", error=True)

        accounts = line.memory.import_(path, advance)
    emit(list(map(asdict, accounts))) if as_json else _report(accounts)
    if not any(one.kind for one in accounts):
        raise ShiftlineError(
            f"Nothing in {path} could be imported. It takes a Backlog.md board, decision records or skills."
        )


def _report(accounts: list[Account]) -> None:
    imported = [one for one in accounts if one.outcome == "imported"]
    skipped = defaultdict(list)
    for one in accounts:
        if one.outcome == "skipped":
            skipped[one.reason].append(one)
    say(*(plain(f"{one.id}: {one.reason}", "yellow") for one in imported if one.reason))
    for reason, group in skipped.items():
        say(
            f"Skipped {count(len(group), 'file')}: {reason}",
            *(plain(f"  {one.path}", "dim") for one in group if not one.target),
        )
    kinds = ", ".join(count(number, kind) for kind, number in Counter(one.kind for one in imported).items())
    taken = f"{len(imported)} imported" + f" ({kinds})" * bool(kinds)
    say(plain(f"{count(len(accounts), 'file')}: {taken}, {len(accounts) - len(imported)} skipped.", "bold"))
    if any(one.kind == "ticket" for one in imported):
        say("Unfinished tickets are in backlog, where they cost nothing. `shiftline move ID idea` starts one.")
