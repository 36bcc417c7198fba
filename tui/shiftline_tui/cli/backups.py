"""The `backup` command."""

from pathlib import Path
from typing import Annotated

import typer

from shiftline import Line
from shiftline_tui.cli.options import VaultOption
from shiftline_tui.cli.output import say
from shiftline_tui.cli.vaults import open_line
from shiftline_tui.render.text import plain


def backup(
    file: Path,
    restore: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Restore the file as a new vault in this folder."),
    ] = None,
    vault: VaultOption = None,
) -> None:
    """Save the vault, journal, transcripts and unmerged branches in one .tar.gz file. The line may be running."""
    if restore is None:
        open_line(vault).backup(file)
        say(f"Saved {file}, {file.stat().st_size / 1e6:.1f} MB. It does not contain your keys.")
        return
    line = Line.from_backup(file, restore)
    say(f"Restored to {line.root}, paused. Stop the old line, and put your keys in place.")
    product = Path(line.config().product.repo)
    if product.is_absolute() and not product.exists():
        say(plain(f"There is no product at {product}. Fix product.repo in shiftline.toml.", "yellow"))
    say("Then run `shiftline doctor` and `shiftline resume` there.")
