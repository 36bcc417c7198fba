"""How commands print: text for a person, or JSON for a program."""

import json
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from rich.console import Console, RenderableType
from rich.style import Style
from rich.table import Table
from rich.text import Text

from shiftline_tui.render.text import plain, safe

_MAX_INDENTED_ITEMS = 200
_MAX_WARNINGS = 10


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def warn(warnings: Sequence[str]) -> None:
    """Print the first few warnings on standard error, so that they do not mix with JSON output."""
    if warnings:
        rest = [f"and {len(warnings) - _MAX_WARNINGS} more"] if warnings[_MAX_WARNINGS:] else []
        say(*(plain(text, "yellow") for text in [*warnings[:_MAX_WARNINGS], *rest]), error=True)


def say(*lines: str | RenderableType, error: bool = False) -> None:
    """Print for a person. Strings are never read as markup, and the terminal wraps them."""
    console = Console(file=sys.stderr if error else sys.stdout, highlight=False)
    for line in lines:
        console.print(plain(line) if isinstance(line, str) else line, soft_wrap=isinstance(line, str | Text))


def say_wrapped(text: str, lead: str | Text = "", style: str = "") -> None:
    """In a terminal, wrap between words and beside `lead`. Elsewhere, keep to one line."""
    if not sys.stdout.isatty():
        return say(Text.assemble(lead, plain(text, style)))
    cells = [lead, plain(text, style)] if lead else [plain(text, style)]
    grid = Table.grid()
    if lead:
        grid.add_column(no_wrap=True, width=len(lead))
    grid.add_column(overflow="fold")
    grid.add_row(*cells)
    return say(grid)


def say_rows(rows: Iterable[Iterable[tuple[str, str]]]) -> None:
    """Print rows of (text, style) pairs. This is for lists so long that Rich would take seconds to lay them out."""
    console = Console()
    use_colour = console.color_system and not console.no_color

    @cache
    def template(style: str) -> str:
        return Style.parse(style).render("{}") if style else "{}"

    if use_colour:
        lines = ("".join(template(style).format(safe(text)) for text, style in row) for row in rows)
    else:
        lines = (safe("".join([text for text, _ in row])) for row in rows)
    sys.stdout.write("".join(f"{line}\n" for line in lines))


def emit(data: Any) -> None:
    """Print JSON. A long list gets one item per line, which is ten times quicker than indenting it."""
    if isinstance(data, list) and len(data) > _MAX_INDENTED_ITEMS:
        sys.stdout.write("[\n" + ",\n".join(map(json.dumps, data)) + "\n]\n")
    else:
        sys.stdout.write(json.dumps(data, indent=2) + "\n")


def print_result(as_json: bool, record: Any, *lines: str | RenderableType) -> None:
    """Print the record with `--json`, and otherwise the lines. The caller builds both, so avoid this for long lists."""
    if as_json:
        emit(record)
    else:
        say(*lines)
