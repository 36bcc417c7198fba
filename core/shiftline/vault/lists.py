"""Reading a pasted list as tickets."""

import re
from textwrap import dedent

from shiftline.errors import ShiftlineError

MAX_LISTED = 100
_BULLET = re.compile(r"(?:[-*+•◦▪–]|\d{1,3}[.)])\s+(?:\[[ xX]?\]\s*)?")  # noqa: RUF001


def tickets_in(text: str) -> list[tuple[str, str]]:
    """The title and body of each. An item of a list is a ticket, and whatever stands beneath it is its body.

    Without bullets each line is a ticket, unless a blank line or a list follows the first: that is one ticket.
    """
    lines = dedent("\n".join(text.removeprefix("\ufeff").replace("\xa0", " ").splitlines())).strip().split("\n")
    has_bullets = bool(_BULLET.match(lines[0]))
    is_one = not has_bullets and any(not line.strip() or _BULLET.match(line) for line in lines[1:2])
    found: list[list[str]] = []
    for line in lines:
        begins = _BULLET.match(line) if has_bullets else not is_one and line[:1].strip()
        if begins or not found:
            found.append([re.sub(r"^#+\s+", "", _BULLET.sub("", line, 1) if has_bullets else line)])
        else:
            found[-1].append(line)
    if len(found) > MAX_LISTED:
        raise ShiftlineError(f"A list may have {MAX_LISTED} tickets, and this one has {len(found):,}.")
    return [(title.strip(), dedent("\n".join(body)).strip()) for title, *body in found]
