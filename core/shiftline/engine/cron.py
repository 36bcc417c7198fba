"""When the line wakes, and when it may start work."""

import math
import time
from datetime import datetime

from shiftline.config import Clock

_FIRST_DELAY_SECONDS = 5
_LONGEST_DELAY_SECONDS = 900


def next_wake(clock: Clock, after: float, schedule: str | None = None) -> float:
    """The first scheduled moment after `after`. Callers pass the present, so missed moments do not pile up."""
    from cronsim import CronSim

    return next(CronSim(schedule or clock.schedule, datetime.fromtimestamp(after, clock.zone))).timestamp()


def within(hours: str, clock: Clock, moment: float) -> bool:
    """Whether `moment` falls in a span such as `22:00-06:30`."""
    start, end = (part.strip().zfill(5) for part in hours.split("-"))
    now = f"{datetime.fromtimestamp(moment, clock.zone):%H:%M}"
    return start <= now < end if start < end else not end <= now < start


def in_working_hours(clock: Clock, moment: float) -> bool:
    return clock.hours is None or within(clock.hours, clock, moment)


def seconds_of_work_left(clock: Clock, moment: float) -> float:
    """Until the working hours end. That is 0 outside them, and endless if they cover the whole day."""
    if not in_working_hours(clock, moment):
        return 0
    ends = [[int(number) for number in end.split(":")] for end in clock.hours.split("-")] if clock.hours else []
    schedules = [f"{minute} {hour % 24} * * *" for hour, minute in ends]
    return next_wake(clock, moment, schedules[1]) - moment if len(set(schedules)) > 1 else math.inf


def next_working_moment(clock: Clock, moment: float) -> float:
    """`moment` itself if work may start then, or else when the working hours next begin."""
    if in_working_hours(clock, moment):
        return moment
    hour, minute = (clock.hours or "").partition("-")[0].strip().split(":")
    return next_wake(clock, moment, f"{int(minute)} {int(hour) % 24} * * *")


def delay_after(failures: int) -> float:
    """The seconds to wait before a retry. The delay doubles with each earlier failure, up to a limit."""
    return float(min(_FIRST_DELAY_SECONDS * 2 ** min(failures, 20), _LONGEST_DELAY_SECONDS))


class Alarm:
    """Rings when first asked, and then at each scheduled moment. After a jump of the clock it rings only once."""

    def __init__(self) -> None:
        self._since: float | None = None

    def rings(self, clock: Clock, now: float) -> bool:
        since, self._since = self._since, now
        return since is None or next_wake(clock, since) <= now


class Backoff:
    def __init__(self) -> None:
        self._failures, self._until = 0, 0.0

    @property
    def over(self) -> bool:
        return time.monotonic() >= self._until

    def fail(self) -> None:
        self._failures, self._until = self._failures + 1, time.monotonic() + delay_after(self._failures)

    def clear(self) -> None:
        self._failures, self._until = 0, 0.0
