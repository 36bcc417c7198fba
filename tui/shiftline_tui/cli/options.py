"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
