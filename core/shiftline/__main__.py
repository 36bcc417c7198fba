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

from shiftline.demo.stage import staged
from shiftline.disk import DISK_TROUBLE
from shiftline.errors import ShiftlineError
from shiftline.journal.views import BusLine
from shiftline.line import AlreadyRunning, Line
from shiftline.redact import redact, redacted

log = logging.getLogger("shiftline")


def main(task: str, vault: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with staged(Line.find(Path(vault))) as line:
            _perform(task, line)
    except (ShiftlineError, *DISK_TROUBLE) as error:
        sys.exit(redact(" ".join(str(error).split())))
    except KeyboardInterrupt:
        pass


def _perform(task: str, line: Line) -> None:
    if task == "settle":
        line.settle()
    elif task == "tick":
        with suppress(AlreadyRunning):
            line.tick(_log_line)
    elif task.startswith("doctor"):
        for diagnosis in line.doctor(notify=task == "doctor-notify"):
            os.write(1, json.dumps(redacted(asdict(diagnosis))).encode() + b"\n")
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
    # The collector would otherwise walk litellm's modules again and again as they load.
    gc.set_threshold(100_000)
    main(*sys.argv[1:])
