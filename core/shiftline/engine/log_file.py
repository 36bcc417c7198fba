"""The vault's log, which the engine, the commands and the room all append to."""

import logging
from collections.abc import Callable
from pathlib import Path

from shiftline.log import log
from shiftline.vault.store import Vault

LOG_NAME = "engine.log"
LOG_FORMAT = "%(asctime)s %(message)s"


class _VaultLog(logging.Handler):
    """Appends to the log file. It opens the file for each line, so that the file can be rotated."""

    def __init__(self, file: Path, redact: Callable[[str], str]) -> None:
        super().__init__()
        self._file = file
        self._redact = redact
        self.setFormatter(logging.Formatter(LOG_FORMAT))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self._file.open("a", errors="replace") as file:
                file.write(f"{self._redact(self.format(record))}\n")
        except OSError:
            # A full or read-only disk leaves nowhere to log, and must not stop the command.
            return


def log_to_vault(vault: Vault) -> None:
    """Send this process's log to the vault's file, in place of any earlier vault's."""
    log_to_file(vault.private / LOG_NAME, vault.secrets.redact)


def log_to_file(file: Path, redact: Callable[[str], str]) -> None:
    log.handlers = [handler for handler in log.handlers if not isinstance(handler, _VaultLog)]
    log.addHandler(_VaultLog(file, redact))
    log.setLevel(logging.INFO)


def last_log_line(vault: Vault) -> str:
    lines = (vault.private / LOG_NAME).read_bytes()[-4000:].decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else "it gave no reason"
