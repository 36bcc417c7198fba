"""`backup`."""

from pathlib import Path
from typing import Annotated

import typer

from shiftline.line import Line
from shiftline_tui.cli.common import VaultOption, say


def backup(
    file: Path,
    restore: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Read the file instead, and make a vault of it in this folder."),
    ] = None,
    vault: VaultOption = None,
) -> None:
    """Save the vault, journal, transcripts and unmerged branches in one .tar.gz file. The line may be running."""
    if restore is None:
        Line.find(vault).backup(file)
        return say(f"Saved {file}, {file.stat().st_size / 1e6:.1f} MB. It does not hold your keys.")
    root = Line.from_backup(file, restore).vault.root
    return say(
        f"Restored to {root}, paused. Stop the old line, put your keys in place and check product.repo.",
        "Then run `shiftline doctor` and `shiftline resume` there.",
    )
