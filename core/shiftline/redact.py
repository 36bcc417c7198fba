"""Keeps the secrets that this process knows out of everything that it records or sends."""

import json
import re
from collections.abc import Iterable
from typing import Any

MASK = "[secret]"
# Shorter values are placeholders such as "none" or "ollama", and masking them would mangle ordinary text.
SHORTEST_SECRET = 12
_URL_PASSWORD = re.compile(r"(://)[^/\s@]+@")

_known: frozenset[str] = frozenset()


def remember(values: Iterable[str], shortest: int = SHORTEST_SECRET) -> None:
    """Mask these values from now on, as typed and as JSON spells them, and each long line of one."""
    global _known
    whole = [value.strip() for value in values if len(value.strip()) >= shortest]
    secrets = whole + [line for value in whole for line in value.splitlines() if len(line) >= 40]
    _known = _known | {*secrets, *(json.dumps(value)[1:-1] for value in secrets)}


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def redacted(data: Any) -> Any:
    """JSON data with every text in it redacted."""
    if isinstance(data, dict):
        return {key: redacted(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [redacted(value) for value in data]
    return redact(data) if isinstance(data, str) else data


def secrets_in(text: str) -> set[str]:
    return {secret for secret in _known if secret in text}


def without_login(text: str) -> str:
    """`text` with the user and password taken out of its URLs."""
    return _URL_PASSWORD.sub(r"\1", text)
