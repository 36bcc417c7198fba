"""Starting an engine that outlives the terminal which asked for it."""

import subprocess
import sys
import threading
from typing import Literal

from shiftline.vault.store import Vault

LOG_NAME = "engine.log"


def detach(vault: Vault, task: Literal["run", "accompany", "settle"]) -> subprocess.Popen[bytes]:
    """`accompany` is `run` for as long as this process keeps the result, and with it the engine's input, open."""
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


def last_words(vault: Vault) -> str:
    lines = (vault.private / LOG_NAME).read_bytes()[-4000:].decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else "it gave no reason"
