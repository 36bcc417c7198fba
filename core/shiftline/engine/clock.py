"""The engine left running: it wakes on the schedule, and at once when the board or a decision changes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftline.disk import DISK_TROUBLE
from shiftline.engine.drain import Engine
from shiftline.engine.sync import RunsElsewhere
from shiftline.engine.timetable import Alarm, next_wake
from shiftline.engine.watch import RESCAN_SECONDS, changes
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal.events import EngineStarted


def keep_time(engine: Engine, started: Callable[[], None]) -> None:
    """Returns once the engine has been asked to stop."""
    watcher = threading.Thread(target=_stir_on_change, args=[engine], name="watcher", daemon=True)
    watcher.start()
    alarm = Alarm()
    try:
        with _awake(engine.trees.config.clock.keep_awake) as may_sleep:
            engine.lanes.journal.append(EngineStarted(may_sleep=may_sleep))
            started()
            while not engine.stopping.is_set():
                _look(engine, alarm)
                # Never one long sleep: the machine may be suspended, or its clock set.
                now = time.time()
                if not engine.stopping.is_set():
                    engine.stirred.wait(min(RESCAN_SECONDS, next_wake(engine.trees.config.clock, now) - now))
    finally:
        engine.wind_down()
        watcher.join()


def _look(engine: Engine, alarm: Alarm) -> None:
    try:
        if alarm.rings(engine.trees.config.clock, time.time()):
            engine.wake()
        engine.look()
    except RunsElsewhere:
        raise
    except (*DISK_TROUBLE, ShiftlineError, Interrupted) as error:
        engine.rest(error)
        engine.stopping.wait(1)


@contextmanager
def _awake(wanted: bool) -> Iterator[str | None]:
    """Yields why the machine may sleep all the same, if it may."""
    if not wanted:
        yield None
        return
    from wakepy import keep

    with keep.running(on_fail="pass") as mode:
        reason = None if mode.active else "no desktop or power service here takes the request to stay awake"
        yield reason


def _stir_on_change(engine: Engine) -> None:
    for _ in changes(engine.lanes, engine.stopping):
        engine.stirred.set()
