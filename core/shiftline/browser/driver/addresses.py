"""What the address of a page or a request says."""

import re
from urllib.parse import parse_qs, urlsplit

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def place(address: str) -> str:
    """The path, with the route that a single-page application keeps after the `#`."""
    parts = urlsplit(address)
    route = parts.fragment.partition("?")[0] if parts.fragment.startswith(("/", "!/")) else ""
    return (parts.path.rstrip("/") + (f"/#{route}" if route.strip("!/") else "")).rstrip("/")


def shape(address: str) -> tuple[str, ...]:
    """What addresses of one kind of page share: the path without its numbers, and the names in the query."""
    return re.sub(r"\d+", "0", place(address)), *sorted(parse_qs(urlsplit(address).query))


def is_outside(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme in ("http", "https", "ws", "wss") and parts.hostname not in _LOOPBACK
