"""The options and arguments that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from shiftline import ShiftlineError, decoded

VaultOption = Annotated[
    Path | None,
    typer.Option(
        "--vault",
        help="The vault, or its product's name. Default: $SHIFTLINE_VAULT, or found from here.",
        show_default=False,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
LastOption = Annotated[int, typer.Option("--last", "-n", min=0, help="How many of the newest to show; 0 for all.")]
AllOption = Annotated[bool, typer.Option("--all", help="For all of your products.")]
AlwaysOption = Annotated[bool, typer.Option("--always", help="Also keep your words as a rule for later work.")]
PathsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOBS", help="With --always, where the rule applies. Default: everywhere."),
]


def refuse_stray_paths(always: bool, paths: list[str] | None) -> None:
    if paths and not always:
        raise typer.BadParameter("--paths says where a rule applies, so it goes with --always.")


def read_text(file: str) -> str:
    """The text of a file, or for `-` of standard input."""
    return decoded(sys.stdin.buffer.read(), "The input") if file == "-" else decoded(Path(file).read_bytes(), file)


def text_or_input(typed: str) -> str:
    """The text of an argument, or of standard input if the argument is `-`."""
    if typed != "-":
        return typed
    if not (text := read_text(typed).replace("\r\n", "\n").strip()):
        raise ShiftlineError("`-` means standard input, which was empty.")
    return text
