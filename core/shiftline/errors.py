"""Errors that are meant for the operator."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from pydantic import ValidationError


class ShiftlineError(Exception):
    """Something was refused or failed. The message names the cause and the next step."""


class Later(ShiftlineError):
    """Something outside is down. The work is tried again, at `until` if that is known, and costs no attempt."""

    def __init__(self, reason: str, until: float | None = None) -> None:
        super().__init__(reason)
        self.until = until


class SharedFailure(ShiftlineError):
    """No ticket is to blame. All tickets that meet the same `cause` wait on one request."""

    def __init__(self, cause: str, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        self.detail = detail


class Fatal(ShiftlineError):
    """This engine must not go on."""


class ProductChanged(Fatal):
    """The config names another repository or base branch, so the engine must be made again."""


class Interrupted(Exception):
    """The work in hand must end here: the line was paused or stopped, or the ticket was moved."""


def extra(module: str, name: str) -> ModuleType:
    """Import a module that needs the optional extra `name`, or say how to install that."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ShiftlineError(f"This needs the `{name}` extra ({error}). Install Shiftline as '.[{name}]'.") from None


def words_of(error: BaseException) -> str:
    """An error's message, or its class's name if it has none, as a timeout often does."""
    return str(error) or type(error).__name__


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown word": the near one if there is one, else all of them."""
    choices = list(known)
    near = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Use one of: {', '.join(choices)}."


def describe(error: ValidationError) -> str:
    """Pydantic's findings on one line, without the input, which may be long or secret."""
    findings = []
    for item in error.errors():
        where = ".".join(str(part) for part in item["loc"])
        cause = item["msg"].removeprefix("Value error, ")
        findings.append(f"{where}: {cause}" if where else cause)
    return "; ".join(findings[:5])
