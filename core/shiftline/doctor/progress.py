"""Says which step `doctor` is on, and what it last printed. Log records carry both from the unattended process."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from shiftline.sandbox.live_output import following_output

log = logging.getLogger("shiftline.doctor")

_STEP, _OUTPUT = "doctor is trying ", "doctor saw the output "
_ANNOUNCEMENT = re.compile(f"({_STEP}|{_OUTPUT})(.*)")


def starting(step: str) -> None:
    log.info("%s%s", _STEP, " ".join(step.split()))


def printed(line: str) -> None:
    log.info("%s%s", _OUTPUT, line)


def announcing_output() -> AbstractContextManager[None]:
    return following_output(printed)


def pass_on(line: str) -> bool:
    """Repeat what a line of another process's log announces. False if it announces nothing."""
    if found := _ANNOUNCEMENT.search(line):
        log.info("%s", found[0])
    return bool(found)


@contextmanager
def listening(on_step: Callable[[str], None], on_output: Callable[[str], None] = lambda line: None) -> Iterator[None]:
    """Call `on_step` with each step as it starts, and `on_output` with its latest line of output, secrets masked."""

    def listener(record: logging.LogRecord) -> bool:
        if found := _ANNOUNCEMENT.match(record.getMessage()):
            (on_step if found[1] == _STEP else on_output)(found[2])
        return True

    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(listener)
    try:
        with announcing_output():
            yield
    finally:
        log.removeFilter(listener)
        log.setLevel(level)
