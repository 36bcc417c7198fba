"""Formatting for small values. Text from tickets, models and diffs is never read as markup or a terminal escape."""

import re
import time
from collections.abc import Iterable
from datetime import datetime

from rich.table import Table
from rich.text import Text

from shiftline import BusLine, CardRow, dollars

# Control characters, bidirectional marks, invisible separators and tags, and lone surrogates.
_UNSAFE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e"
    "\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)


def safe(text: str) -> str:
    """The text, with a visible escape for each character that could control a terminal or be invisible in one."""
    if text.isascii() and text.isprintable():
        return text
    escaped = re.sub(_UNSAFE, lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return escaped.expandtabs(4)


def plain(text: str, style: str = "") -> Text:
    return Text(safe(text), style)


def diff_style(line: str, other: str = "") -> str:
    """The style for a line of a patch. `other` is for one that is unchanged."""
    return {"+": "green", "-": "red", "@": "dim"}.get(line[:1], other)


def row_text(card_row: CardRow) -> Text:
    return Text("\n").join(Text.assemble(*(plain(*span) for span in line)) for line in card_row.lines)


def row(*parts: str | tuple[str, str]) -> Text:
    """One line, cut off where it does not fit. Each part is a text, or a text and its style."""
    line = Text(no_wrap=True, overflow="ellipsis")
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(safe(text).replace("\n", " "), style)
    return line


def tabs(names: Iterable[str], current: str, width: int = 0) -> Text:
    """A row of tabs, closer together if `width` is short. Brackets mark the current one, even without colour."""
    parts = [(f"[{name}]", "bold cyan") if name == current else (f" {name} ", "") for name in names]
    if 0 < width < sum(len(text) for text, _ in parts):
        parts = [(f"{text.strip()} ", style) for text, style in parts]
    return row(*parts)


def label_table() -> Table:
    """An empty table with a column of labels and a column of values."""
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    return table


def short_number(number: int) -> str:
    if number >= 1e6:
        return f"{number / 1e6:.1f}M"
    if number >= 1000:
        return f"{number / 1e3:.0f}k"
    return str(number)


def spent(usd: float, unpriced_calls: int) -> str:
    if not unpriced_calls:
        return f"{dollars(usd)} spent"
    return f"at least {dollars(usd)} spent" if usd else "cost unknown"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%H:%M" if time.time() - at < 86400 else "%d %b %H:%M")


def bus_row(line: BusLine) -> Text:
    recipient = f"to {line.recipient}: " if line.recipient else ""
    ticket = f"{line.ticket} " if line.ticket else ""
    return row(
        (timestamp(line.at), "dim"),
        (f" {line.name or line.sender:<9} ", "cyan"),
        (ticket, "bold"),
        recipient,
        line.text,
    )
