"""Text from tickets, models and diffs stays text: never markup, never a terminal escape."""

import re
import time
from collections.abc import Iterable
from datetime import datetime

from rich.text import Text

from shiftline.journal.views import BusLine
from shiftline.models.prices import dollars

KIND_STYLES = {"merge": "green", "question": "cyan", "failure": "red"}
OUTSIDE_CAVEAT = "an outside agent. Hooks see only what it asks, and its cost is only what it reports"
# Control characters, bidirectional marks, invisible separators and tags, and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)


def safe(text: str) -> str:
    """`text` with every character that could act on a terminal, or hide in one, spelled out."""
    if text.isascii() and text.isprintable():
        return text
    spelled = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return spelled.expandtabs(4)


def plain(text: str, style: str = "") -> Text:
    return Text(safe(text), style)


def row(*parts: str | tuple[str, str]) -> Text:
    """One line, cut where it does not fit, of texts or of texts with their styles."""
    line = Text(no_wrap=True, overflow="ellipsis")
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(safe(text).replace("\n", " "), style)
    return line


def tabs(names: Iterable[str], current: str) -> Text:
    """The current one is bracketed, so that it shows without colour."""
    return row(*((f"[{name}]", "bold cyan") if name == current else (f" {name} ", "dim") for name in names))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def short(number: int) -> str:
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number / 1e3:.0f}k" if number >= 1000 else str(number)


def cost(usd: float, unpriced_calls: int) -> str:
    if not unpriced_calls:
        return dollars(usd)
    return f"{dollars(usd)} + unknown" if usd else "unknown price"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%H:%M" if time.time() - at < 86400 else "%d %b %H:%M")


def bus_row(line: BusLine) -> Text:
    to = f"to {line.recipient}: " if line.recipient else ""
    ticket = f"{line.ticket} " if line.ticket else ""
    return row((moment(line.at), "dim"), (f" {line.sender:<9} ", "cyan"), (ticket, "bold"), to, line.text)
