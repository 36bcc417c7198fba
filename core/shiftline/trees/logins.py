"""Finds the logins among the operator's package settings, so that set-up leaves none in a tree."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from shiftline.environment.guessing import is_secret
from shiftline.sandbox.base import Command
from shiftline.secrets import DISTINCT_CHARS

_IN_ADDRESS = re.compile(r"://(?P<login>[^/\s]+)@|/t/(?P<token>[\w-]{8,})")
# A setting in INI, TOML, YAML, Yarn or XML form, whose name ends in a word for a credential.
_SETTING = re.compile(
    r"""(?i)(?:auth|ident|token|password|passwd|passphrase|secret|credentials?|api_?key)["']?[ \t]*"""
    r"""(?:[=:>]|(?= ["']))[ \t]*["']?(?:(?:bearer|basic) )?(?P<value>[^\s"'<]+)"""
)
_HEADERS = re.compile(r"(?s)<httpHeaders>(.*?)</httpHeaders>")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----([^-]+)")
_REFERENCE = re.compile(r"\$\{.*\}")


def logins_lent_to(command: Command) -> set[str]:
    """The texts by which a copy of a login in the command's variables and lent files can be recognised."""
    files = [*command.visible, *(Path.home() / name for name in command.home_files)]
    texts = [*command.env.values(), *(file.read_text(errors="replace") for file in files if file.is_file())]
    named = {value for name, value in command.env.items() if is_secret(name, value) and _is_distinct(value)}
    return named | {login for text in texts for login in _logins_in(text)}


def _logins_in(text: str) -> Iterator[str]:
    """Each login with the text around it, and also alone if it could not be an ordinary word in a package."""
    found = [(match[0], match["value"]) for match in _SETTING.finditer(text) if "://" not in match["value"]]
    for match in _IN_ADDRESS.finditer(text):
        login = match["login"] or match["token"]
        if ":" in login or _is_distinct(login):
            found.append((login, login.split(":", 1)[-1]))
    for block in _HEADERS.findall(text):
        found += [(match[0], match[1]) for match in re.finditer(r"<value>(?:\w+ )?([^<]+)", block)]
    for setting, value in found:
        if not (_REFERENCE.search(value) or value.lower() in ("true", "false", "null")):
            yield setting
            yield from filter(_is_distinct, (value, unquote(value)))
    for key in _PRIVATE_KEY.findall(text):
        yield from filter(_is_distinct, key.replace("\\n", "\n").split())


def _is_distinct(value: str) -> bool:
    return len(value) >= DISTINCT_CHARS and not re.fullmatch(r"[A-Za-z][a-z_-]*", value)
