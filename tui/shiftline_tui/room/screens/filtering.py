"""The filter that `/` puts on a list."""

from rich.text import Text

from shiftline_tui.render.text import row


def matches_filter(typed: str, text: str) -> bool:
    """Whether the text contains every word of the filter. A leading `!` inverts the result."""
    folded = text.casefold()
    contains_all = all(word in folded for word in typed.removeprefix("!").casefold().split())
    return not contains_all if typed.startswith("!") else contains_all


def filter_notice(typed: str) -> Text:
    return row((f" /{typed}", "cyan")) if typed else row()
