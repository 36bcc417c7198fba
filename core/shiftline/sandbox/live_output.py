"""The output of commands that are still running, kept in files so that another process can show it."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from shiftline.log import ignoring
from shiftline.secrets import Secrets
from shiftline.text import without_colours

_KEPT_BYTES, _SHOWN_LINES, _LINE_CHARS = 16_000, 60, 300
_SAVE_SECONDS = 0.5
# A last, unfinished word may be the start of a secret, which cannot be masked until the rest has come.
_UNFINISHED_WORD = re.compile(r"[\w+/=-]{1,4000}\Z")
_destination: ContextVar[tuple[Path, str] | None] = ContextVar("destination", default=None)
_follower: ContextVar[Callable[[str], None] | None] = ContextVar("follower", default=None)


@dataclass(frozen=True)
class RunningCommand:
    command: str
    started: float
    output: str


@contextmanager
def showing_output(folder: Path, ticket: str) -> Iterator[None]:
    """Every command that this thread runs meanwhile is shown as the ticket's."""
    token = _destination.set((folder, ticket))
    try:
        yield
    finally:
        _destination.reset(token)


@contextmanager
def following_output(on_line: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, `on_line` gets the latest line of each command that this thread runs, and "" when that ends."""
    token = _follower.set(on_line)
    try:
        yield
    finally:
        _follower.reset(token)


def running_commands(folder: Path, ticket: str) -> list[RunningCommand]:
    found = []
    for file in folder.glob(f"{ticket}.*.json"):
        with suppress(FileNotFoundError):
            found.append(RunningCommand(**json.loads(file.read_bytes())))
    return sorted(found, key=lambda running: running.started)


class LiveOutput:
    """Keeps the end of a running command's output in a file. A command that ends in half a second writes none."""

    def __init__(self, command: str, secrets: Secrets) -> None:
        destination = _destination.get()
        self._file = destination[0] / f"{destination[1]}.{uuid.uuid4().hex[:8]}.json" if destination else None
        self._follower = _follower.get()
        self._last_line = ""
        self._command = command
        self._secrets = secrets
        self._started = self._saved_at = time.time()
        self._tail = b""
        self._is_saved = False

    def feed(self, chunk: bytes) -> None:
        """Add output. Call it with no bytes too, so that the last output before a silence is saved."""
        self._tail = (self._tail + chunk)[-_KEPT_BYTES:]
        self._is_saved = self._is_saved and not chunk
        if (self._file or self._follower) and not self._is_saved and time.time() - self._saved_at > _SAVE_SECONDS:
            self._saved_at = time.time()
            self._is_saved = True
            output = self._output()
            self._tell_follower("".join(output.strip().splitlines()[-1:]).strip()[-_LINE_CHARS:])
            if self._file:
                with ignoring(OSError, doing="show a command's output"):
                    self._save(self._file, output)

    def close(self) -> None:
        self._tell_follower("")
        if self._file:
            self._file.unlink(missing_ok=True)

    def _tell_follower(self, line: str) -> None:
        if self._follower and line != self._last_line:
            self._last_line = line
            self._follower(line)

    def _output(self) -> str:
        text = self._secrets.redact(without_colours(self._tail.decode(errors="replace")))
        # A line that is redrawn, as by a progress bar, shows its last state. The first line may have been cut.
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
        lines = (lines[1:] if len(self._tail) == _KEPT_BYTES else lines)[-_SHOWN_LINES:]
        return "\n".join([*lines[:-1], *(_UNFINISHED_WORD.sub("", line) for line in lines[-1:])])

    def _save(self, file: Path, output: str) -> None:
        record = {"command": self._secrets.redact(self._command)[:300], "started": self._started, "output": output}
        file.parent.mkdir(exist_ok=True)
        file.with_suffix(".new").write_text(json.dumps(record))
        file.with_suffix(".new").replace(file)
