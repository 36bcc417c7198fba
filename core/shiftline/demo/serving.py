"""Serves the scripted model to a demo vault's line."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from shiftline.line import Line

# Seconds that each scripted reply takes, so that a person can watch.
PACE_VARIABLE = "SHIFTLINE_DEMO_PACE"


@contextmanager
def serving_demo_model(line: Line) -> Iterator[Line]:
    """The line, with the scripted model listening if its vault is a demo."""
    if not line.status().scripted:
        yield line
        return
    from shiftline.demo import script
    from shiftline.demo.server import Asked, Said, serve, with_made_up_usage

    def paced(asked: Asked) -> Said:
        time.sleep(float(os.environ.get(PACE_VARIABLE, 0)))
        return with_made_up_usage(asked, script.reply(asked))

    with serve(paced) as line.scripted_at:
        yield line
