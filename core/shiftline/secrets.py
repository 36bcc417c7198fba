"""One line's variables, and keeping the secret ones out of everything that it records or sends."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "[secret]"
# Shorter values are placeholders such as "none" or "ollama", and masking them would mangle ordinary text.
SHORTEST_SECRET = 12
_URL_PASSWORD = re.compile(r"(://)[^/\s@]+@")


class Secrets:
    """By itself it knows no secret and adds no variable. Each line has its own, which reads that line's files."""

    def __init__(self) -> None:
        self._own: Mapping[str, str] = {}
        self._values: tuple[str, ...] = ()

    @property
    def own_variables(self) -> Mapping[str, str]:
        """Those that this line adds to the process's."""
        self._refresh()
        return self._own

    @property
    def environment(self) -> dict[str, str]:
        """The variables for a program that runs with the operator's rights."""
        return {**os.environ, **self.own_variables}

    @property
    def public_environment(self) -> dict[str, str]:
        return {name: value for name, value in self.environment.items() if not self.found_in(value)}

    def variable(self, name: str) -> str:
        """It is empty if it is not set."""
        return self.own_variables.get(name, os.environ.get(name, ""))

    def redact(self, text: str) -> str:
        self._refresh()
        return self._masked(text)

    def redacted(self, data: Any) -> Any:
        """JSON data with every text in it redacted."""
        self._refresh()
        return self._masked_data(data) if self._values else data

    def found_in(self, text: str) -> set[str]:
        self._refresh()
        return {secret for secret in self._values if secret in text}

    def _refresh(self) -> None:
        """Called before every use, so that no caller can forget to load the secrets first."""

    def _remember(self, values: Iterable[str], shortest: int = SHORTEST_SECRET) -> None:
        """Mask these values from now on, as typed and as JSON spells them, and each long line of one."""
        whole = [value.strip() for value in values if len(value.strip()) >= shortest]
        secrets = whole + [line for value in whole for line in value.splitlines() if len(line) >= 40]
        known = {*self._values, *secrets, *(json.dumps(value)[1:-1] for value in secrets)}
        self._values = tuple(sorted(known, key=len, reverse=True))

    def _masked(self, text: str) -> str:
        for secret in self._values:
            text = text.replace(secret, MASK)
        return text

    def _masked_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._masked_data(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self._masked_data(value) for value in data]
        return self._masked(data) if isinstance(data, str) else data


# For work that belongs to no line.
NO_SECRETS = Secrets()


def without_login(text: str) -> str:
    """`text` with the user and password taken out of its URLs."""
    return _URL_PASSWORD.sub(r"\1", text)
