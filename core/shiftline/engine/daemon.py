"""The engine left running: it wakes on the schedule, and at once when the board or a decision changes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftline.disk import DISK_TROUBLE
from shiftline.engine.cron import Alarm, next_wake
from shiftline.engine.engine import Engine
from shiftline.engine.file_changes import RESCAN_SECONDS, changes
from shiftline.errors import Fatal, Interrupted, ShiftlineError
from shiftline.journal.events import EngineStarted


def run_until_stopped(engine: Engine, started: Callable[[], None]) -> None:
    """Returns once the engine has been asked to stop."""
    file_watch = threading.Thread(target=_signal_changes, args=[engine], name="file changes", daemon=True)
    file_watch.start()
    alarm = Alarm()
    try:
        with _awake(engine.config.clock.keep_awake) as may_sleep:
            engine.journal.append(EngineStarted(may_sleep=may_sleep))
            started()
            while not engine.stopping.is_set():
                _run_round(engine, alarm)
                # The wait is kept short, because the machine may be suspended or its clock changed meanwhile.
                now = time.time()
                if not engine.stopping.is_set():
                    engine.threads.changed.wait(min(RESCAN_SECONDS, next_wake(engine.config.clock, now) - now))
    finally:
        engine.threads.stop()
        file_watch.join()


def _run_round(engine: Engine, alarm: Alarm) -> None:
    try:
        if alarm.rings(engine.config.clock, time.time()):
            engine.wake()
        engine.run_round()
    except Fatal:
        raise
    except (*DISK_TROUBLE, ShiftlineError, Interrupted) as error:
        engine.rest(error)
        engine.stopping.wait(1)


@contextmanager
def _awake(wanted: bool) -> Iterator[str | None]:
    """Keep the machine awake if `wanted`. Yields the reason if that could not be arranged, and otherwise None."""
    if not wanted:
        yield None
        return
    from wakepy import keep

    with keep.running(on_fail="pass") as mode:
        reason = None if mode.active else "no desktop or power service here takes the request to stay awake"
        yield reason


def _signal_changes(engine: Engine) -> None:
    for _ in changes(engine.vault, engine.journal, engine.stopping):
        engine.threads.changed.set()
