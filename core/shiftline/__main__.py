"""`python -m shiftline run|settle VAULT`: the detached engine. Its output is the engine's log."""

import logging
import signal
import sys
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
            line.run() if task == "run" else line.settle()
    except ShiftlineError as error:
        sys.exit(" ".join(str(error).split()))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
