"""One line's variables, and keeping the secret ones out of everything that it records or sends."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

MASK = "[secret]"
# From this length on, no value occurs in ordinary text by chance.
DISTINCT_CHARS = 12
_SHORTEST_CHARS, _MIXED_CHARS, _WORD_CHARS = 4, 6, 8
# Switches, stand-ins for a key, the default passwords of test services, words of the line's own records,
# and references to a value that is kept elsewhere.
_ORDINARY = re.compile(
    r"(?i)true|false|none|null|empty|unset|unused|enabled|disabled|required|optional|default|local|localhost"
    r"|dummy|fake|example|sample|placeholder|x+|\*+|(test|dummy|fake|no|api|your)[-_]?(key|token)|sk-1234|sk-x+"
    r"|not[-_]?(needed|used|set)|change[-_]?(me|it|this)|ollama|lm-?studio|vllm|token|secret|pass|password"
    r"|root|user|admin|guest|test|testing|staging|production|development|database|postgres(ql)?|mysql|mariadb|redis"
    r"|mongo(db)?|minioadmin|rabbitmq|shiftline|operator|assistant|planner|developer|reviewer|librarian|building"
    r"|approved|rejected|answered|finished|dependency|question|function"
    r"|\$\{?[A-Z_]+\}?|\$?\{(\w+:)?[A-Z_]\w*\}|\{file:[^{}]+\}|\$?\{\{[\w. ]+\}\}"
)
_URL_PASSWORD = re.compile(r"(://)[^/\s@]+@")


class Secrets:
    """Variables, and the secrets to mask. This base class knows none; a line's subclass reads them from its files."""

    # Whether logins are kept from set-up, as they are from one that a model wrote.
    withholds = False

    def __init__(self) -> None:
        self._own: Mapping[str, str] = {}
        # Each secret, longest first, and where it counts as one if that is not everywhere.
        self._values: Mapping[str, re.Pattern[str] | None] = {}

    @property
    def own_variables(self) -> Mapping[str, str]:
        """The variables that this line adds to those of the process."""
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
        """A variable's value, or "" if it is not set."""
        return self.own_variables.get(name, os.environ.get(name, ""))

    def may_lend(self, path: Path) -> bool:
        """Whether set-up may see this file of the user's package settings, which may hold a login."""
        return True

    def redact(self, text: str) -> str:
        self._refresh()
        return self._masked(text)

    def redacted(self, data: Any) -> Any:
        """JSON data with every text in it redacted."""
        self._refresh()
        return self._masked_data(data) if self._values else data

    def found_in(self, text: str) -> set[str]:
        self._refresh()
        return {
            secret for secret, where in self._values.items() if secret in text and (not where or where.search(text))
        }

    def _refresh(self) -> None:
        """Reload the secrets in a subclass. It is called before every use, so that no caller can forget to."""

    def _remember(self, values: Iterable[str]) -> None:
        """Mask these values from now on, in each of their usual spellings."""
        known = dict(self._values)
        for value in map(str.strip, values):
            if len(value) >= _SHORTEST_CHARS and not _ORDINARY.fullmatch(value):
                known |= {spelling: _where_it_counts(spelling) for spelling in spellings(value)}
        self._values = dict(sorted(known.items(), key=lambda item: -len(item[0])))

    def _masked(self, text: str) -> str:
        for secret, where in self._values.items():
            if secret in text:
                text = where.sub(MASK, text) if where else text.replace(secret, MASK)
        return text

    def _masked_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._masked_data(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self._masked_data(value) for value in data]
        return self._masked(data) if isinstance(data, str) else data


def spellings(value: str) -> Iterator[str]:
    """The forms that a secret may take: as typed, in JSON, in a URL, in Base64, and each long line by itself."""
    for text in (value, *(line for line in value.splitlines() if len(line) >= 40)):
        yield from (text, json.dumps(text)[1:-1])
    data = os.fsencode(value)
    yield quote(data, safe="")
    if len(data) >= _WORD_CHARS:
        yield b64encode(data).decode().rstrip("=")
        # Inside longer Base64, a secret starts at one of three offsets. Only the characters it alone decides are kept.
        for offset in range(3):
            yield b64encode(bytes(offset) + data).decode()[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]


def _where_it_counts(secret: str) -> re.Pattern[str] | None:
    """A pattern for where a short secret is masked, since it may also be part of a word. None means everywhere."""
    is_plain = re.fullmatch(r"[A-Za-z][a-z]*|[\d.]+", secret)
    if len(secret) >= (DISTINCT_CHARS if is_plain else _MIXED_CHARS):
        return None
    text = re.escape(secret)
    if len(secret) >= _WORD_CHARS:
        return re.compile(rf"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<= -p)){text}(?![A-Za-z\d])")
    names = ("password", "passwd", "pass", "pwd", "secret", "token", "key", "pin")
    assigned = "|".join(f"(?<={name}{sign})" for name in names for sign in ("=", '="', "='", ": ", ' = "', " = '"))
    return re.compile(rf"(?i:{assigned}){text}(?![A-Za-z\d])|(?<=:){text}(?=@)")


# For work that belongs to no line.
NO_SECRETS = Secrets()


def without_login(text: str) -> str:
    """`text` with the user and password taken out of its URLs."""
    return _URL_PASSWORD.sub(r"\1", text)
