"""The engine's log, and the one way to carry on after an error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from shiftline.errors import words_of

log = logging.getLogger("shiftline")


@contextmanager
def ignoring(*errors: type[BaseException], doing: str) -> Iterator[None]:
    """Log one of these errors and carry on. `doing` completes the sentence "Shiftline could not …"."""
    try:
        yield
    except errors as error:
        _log_once(f"could not {doing}: {words_of(error)}")


@lru_cache(maxsize=100)
def _log_once(text: str) -> None:
    """A loop that meets the same error every second logs it once."""
    log.info("%s", text)
