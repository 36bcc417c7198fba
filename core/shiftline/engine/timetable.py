"""When the line wakes, and when it is on duty."""

from datetime import datetime

from shiftline.config import Clock


def next_wake(clock: Clock, after: float) -> float:
    """The first scheduled moment after `after`. Asking from the present makes any jump of the clock one catch-up."""
    from cronsim import CronSim

    return next(CronSim(clock.schedule, datetime.fromtimestamp(after, clock.zone))).timestamp()


def within(hours: str, clock: Clock, moment: float) -> bool:
    """Whether `moment` falls in a span such as `22:00-06:30`."""
    start, end = (part.strip().zfill(5) for part in hours.split("-"))
    now = f"{datetime.fromtimestamp(moment, clock.zone):%H:%M}"
    return start <= now < end if start < end else not end <= now < start


def on_duty(clock: Clock, moment: float) -> bool:
    return clock.hours is None or within(clock.hours, clock, moment)
