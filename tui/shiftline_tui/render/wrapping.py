"""Where a long line of code is broken, so that no word is split unless it is longer than a whole line."""

import re
from functools import lru_cache

from rich.cells import cell_len, chop_cells

_UP_TO_LAST_BREAK = re.compile(r"(?s).*\W")
_WORD = re.compile(r"\w\w")


def fits(text: str, width: int) -> bool:
    return (len(text) if text.isascii() else cell_len(text)) <= width


@lru_cache(maxsize=4000)
def breaks(text: str, width: int) -> list[int]:
    """The offsets at which the pieces begin, and then the text's length."""
    offsets = [0]
    while offsets[-1] < len(text):
        start = offsets[-1]
        piece = text[start : start + width]
        end = start + max(len(piece if piece.isascii() else chop_cells(piece, width)[0]), 1)
        if _WORD.match(text, end - 1) and (found := _UP_TO_LAST_BREAK.match(text, start, end)) and found[0].strip():
            end = found.end()
        offsets.append(end)
    return offsets
