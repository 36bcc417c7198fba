"""Stores what this release writes, for later releases to open: `python tests/releases/make.py`.

A stored release is never made again.
"""

import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from shiftline.demo.sample import lay_out
from shiftline.demo.serving import serving_demo_model

READINGS = ("list", "inbox", "facts", "decisions", "bus --last 0", "log --last 0", "log run-2", "context run-2")


def read(vault, command):
    argv = [Path(sys.executable).with_name("shiftline"), *command.split(), "--json", "--vault", vault]
    return json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)


if __name__ == "__main__":
    stored = Path(__file__).parent / version("shiftline")
    stored.mkdir()
    # So that nothing of whoever makes it is stored.
    os.environ |= {"PATH": os.defpath, "LOGNAME": "operator", "SHIFTLINE_OPERATOR": "operator"}
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    with tempfile.TemporaryDirectory() as folder, serving_demo_model(lay_out(Path(folder))) as line:
        os.environ["XDG_STATE_HOME"] = f"{folder}/state"
        line.tick()
        first, second, *_ = (one for one in line.inbox() if one.asks.kind == "merge")
        line.approve(first.id)
        line.tick()
        line.merges.viewed(second, 40)
        line.backup(stored / "backup.tar.gz")
        (stored / "readings.json").write_text(json.dumps({one: read(line.vault.root, one) for one in READINGS}))
