"""Keeps the secrets that this process knows out of everything that it records or sends."""

import json
import re
from collections.abc import Iterable

MASK = "[secret]"
# Shorter values are placeholders such as "none" or "ollama", and masking them would mangle ordinary text.
SHORTEST_SECRET = 12
_URL_PASSWORD = re.compile(r"(://)[^/\s@]+@")

_known: frozenset[str] = frozenset()


def remember(values: Iterable[str]) -> None:
    """Mask these values from now on, as typed and as JSON spells them."""
    global _known
    secrets = [value for value in values if len(value) >= SHORTEST_SECRET]
    _known = _known | {*secrets, *(json.dumps(value)[1:-1] for value in secrets)}


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def without_login(text: str) -> str:
    """`text` with the user and password taken out of its URLs."""
    return _URL_PASSWORD.sub(r"\1", text)
