"""Who is at the keyboard. The name is self-declared, and nothing verifies it."""

import getpass
import os
from pathlib import Path

from shiftline.git import Git

VARIABLE = "SHIFTLINE_OPERATOR"
_MAX_CHARS = 100


def operator_name(vault: Path) -> str:
    """`$SHIFTLINE_OPERATOR`, else git's `user.name`, else the login. It is one line, since it goes in a trailer."""
    name = _one_line(os.environ.get(VARIABLE, "")) or _one_line(Git(vault).attempt("config", "user.name").out)
    return name or getpass.getuser()


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:_MAX_CHARS]
