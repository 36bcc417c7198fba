"""Starting an engine that outlives the terminal which asked for it."""

import subprocess
import sys
import threading
from typing import Literal

from shiftline.engine.log_file import LOG_NAME
from shiftline.vault.store import Vault


def detach(vault: Vault, task: Literal["run", "accompany", "settle"]) -> subprocess.Popen[bytes]:
    """Start `python -m shiftline`. With `accompany`, the engine stops when this process closes its standard input."""
    with (vault.private / LOG_NAME).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "shiftline", task, str(vault.root)],
            cwd=vault.root,
            stdin=subprocess.PIPE if task == "accompany" else subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, name="reaper", daemon=True).start()
    return process
