"""`backup`."""

from pathlib import Path
from typing import Annotated

import typer

from shiftline.line import Line
from shiftline_tui.cli.common import VaultOption, say
from shiftline_tui.text import plain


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
    line = Line.from_backup(file, restore)
    say(f"Restored to {line.vault.root}, paused. Stop the old line, and put your keys in place.")
    if (product := Path(line.config().product.repo)).is_absolute() and not product.exists():
        say(plain(f"There is no product at {product}. Mend product.repo in shiftline.toml.", "yellow"))
    return say("Then run `shiftline doctor` and `shiftline resume` there.")
