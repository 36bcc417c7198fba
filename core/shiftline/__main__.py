"""`python -m shiftline run|accompany|settle VAULT`: the detached engine. Its output is the engine's log."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

from shiftline.demo.stage import staged
from shiftline.errors import ShiftlineError
from shiftline.line import Line


def main(task: str, vault: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("shiftline").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with staged(Line(Path(vault))) as line:
            if task == "accompany":
                threading.Thread(target=_stop_when_input_ends, args=[line], daemon=True).start()
            line.settle() if task == "settle" else line.run()
    except ShiftlineError as error:
        sys.exit(" ".join(str(error).split()))
    except KeyboardInterrupt:
        pass


def _stop_when_input_ends(line: Line) -> None:
    os.read(0, 1)
    line.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
