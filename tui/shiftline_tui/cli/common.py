"""The options that commands share, and the two ways in which they print."""

import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console, RenderableType
from rich.style import Style
from rich.text import Text

from shiftline_tui.text import plain, safe

_MOST_INDENTED = 200
VaultOption = Annotated[
    Path | None,
    typer.Option("--vault", help="The vault. Default: $SHIFTLINE_VAULT, or found from here.", show_default=False),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
LastOption = Annotated[int, typer.Option("--last", "-n", min=0, help="How many of the newest; 0 for all.")]


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def say(*lines: str | RenderableType, error: bool = False) -> None:
    """Print for a person. Strings are never markup, and are left for the terminal to wrap."""
    console = Console(file=sys.stderr if error else sys.stdout, highlight=False)
    for line in lines:
        console.print(plain(line) if isinstance(line, str) else line, soft_wrap=isinstance(line, str | Text))


def say_rows(rows: Iterable[Iterable[tuple[str, str]]]) -> None:
    """Texts with their styles, for lists so long that Rich would take seconds to lay them out."""
    console = Console()
    coloured = console.color_system and not console.no_color
    paint = cache(lambda style: Style.parse(style).render("{}") if style and coloured else "{}")
    sys.stdout.write("".join("".join(paint(style).format(safe(text)) for text, style in row) + "\n" for row in rows))


def emit(data: Any) -> None:
    """Print for a program. A long list has an item a line, which is ten times quicker than indenting it."""
    if isinstance(data, list) and len(data) > _MOST_INDENTED:
        sys.stdout.write("[\n" + ",\n".join(map(json.dumps, data)) + "\n]\n")
    else:
        sys.stdout.write(json.dumps(data, indent=2) + "\n")
