"""`python -m shiftline TASK VAULT`: the line with no terminal, detached or as a service. Its output is the log."""

import gc
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

if __name__ == "__main__":
    # These come before the imports, which they speed up. The garbage collector would walk the modules again and again
    # as they load, and looking for pydantic's plugins reads the metadata of every installed package.
    gc.set_threshold(300_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")

from shiftline.demo.serving import serving_demo_model
from shiftline.disk import DISK_TROUBLE
from shiftline.engine.log_file import LOG_FORMAT
from shiftline.errors import ShiftlineError
from shiftline.journal.views import BusLine
from shiftline.line import AlreadyRunning, Line

log = logging.getLogger("shiftline")


def main(task: str, vault: str, step: str = "") -> None:
    logging.basicConfig(format=LOG_FORMAT)
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    line = None
    try:
        line = Line.find(Path(vault))
        with serving_demo_model(line):
            _perform(task, line, step)
    except (ShiftlineError, *DISK_TROUBLE) as error:
        text = " ".join(str(error).split())
        sys.exit(line.redact(text) if line else text)
    except KeyboardInterrupt:
        pass  # A signal is an ordinary way to stop.


def _perform(task: str, line: Line, step: str) -> None:
    if task == "settle":
        line.settle()
    elif task == "tick":
        with suppress(AlreadyRunning):  # The engine that is running does the work.
            line.tick(_log_line)
    elif task.startswith("doctor"):
        from shiftline.doctor.progress import announcing_output

        with announcing_output():
            for diagnosis in line.doctor(step, notify="-notify" in task, exact="-exact" in task):
                os.write(1, json.dumps(line.redact(asdict(diagnosis))).encode() + b"\n")
    else:
        if task == "accompany":
            threading.Thread(target=_stop_when_input_ends, args=[line], daemon=True).start()
        line.run(_log_line, started=lambda: _log_start(line))


def _log_start(line: Line) -> None:
    reason = line.status().may_sleep
    log.info("on duty%s", f", and this machine may sleep: {reason}" if reason else "")


def _log_line(line: BusLine) -> None:
    log.info("%s %s %r", line.sender, line.ticket or "", line.text)


def _stop_when_input_ends(line: Line) -> None:
    os.read(0, 1)
    line.stop()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        # This skips the collection at exit, which takes most of a second once litellm is loaded.
        gc.freeze()
