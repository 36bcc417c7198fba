"""Says which step `doctor` is on. Steps are log records, so they also cross from the unattended process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("shiftline.doctor")

_PREFIX = "doctor is trying "


def starting(step: str) -> None:
    log.info("%s%s", _PREFIX, " ".join(step.split()))


def step_in(line: str) -> str:
    """The step that a line of the log announces, if it announces one."""
    return line.partition(_PREFIX)[2].strip()


@contextmanager
def listening(on_step: Callable[[str], None]) -> Iterator[None]:
    """Call `on_step` with each step as it starts."""

    def listener(record: logging.LogRecord) -> bool:
        on_step(step_in(record.getMessage()))
        return True

    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(listener)
    try:
        yield
    finally:
        log.removeFilter(listener)
        log.setLevel(level)
