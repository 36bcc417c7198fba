"""The labelled rows of a request's card, as plain data that any front end can render."""

from dataclasses import dataclass

# A text and its style: a colour (green, red, yellow, cyan), a weight (bold, dim, italic), both, or "" for neither.
Span = tuple[str, str]

PASSED: Span = ("✓", "green")
FAILED: Span = ("✗", "red")
UNKNOWN: Span = ("?", "yellow")


@dataclass(frozen=True)
class CardRow:
    """A row without lines is not shown. Its texts are never read as markup."""

    label: str
    lines: list[list[Span]]


def text_row(label: str, text: str, style: str = "") -> CardRow:
    """A row with one text in one style. It has no lines if the text is empty."""
    return CardRow(label, [[(text, style)]] if text else [])
