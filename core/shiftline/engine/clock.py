"""The engine left running: it wakes on the schedule, and at once when the board or a decision changes."""

import logging
import threading
import time

from shiftline.engine.drain import DISK_TROUBLE, Engine
from shiftline.engine.watch import changes
from shiftline.errors import Interrupted, ShiftlineError

log = logging.getLogger("shiftline")


def keep_time(engine: Engine) -> None:
    """Returns once the engine has been asked to stop."""
    watcher = threading.Thread(target=_stir_on_change, args=[engine], name="watcher", daemon=True)
    watcher.start()
    try:
        while not engine.stopping.is_set():
            try:
                engine.look()
            except (*DISK_TROUBLE, ShiftlineError, Interrupted) as error:
                log.warning("%s", error)
                time.sleep(1)
            if not engine.stopping.is_set():
                engine.stirred.wait(5)
    finally:
        engine.wind_down()
        watcher.join()


def _stir_on_change(engine: Engine) -> None:
    for _ in changes(engine.lanes, engine.stopping):
        engine.stirred.set()
