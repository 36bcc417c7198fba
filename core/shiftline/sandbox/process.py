"""Running a program with its time and output bounded, so that nothing of it outlives the call or the engine."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from shiftline.errors import Interrupted
from shiftline.secrets import Secrets

if TYPE_CHECKING:
    from shiftline.sandbox.limits import Watch

# The watcher holds our end of a pipe. If we die, however we die, it reads the end of file and kills the group.
_LIFELINE = """exec 3<&0 <"$1"; shift
(read _ <&3; kill -9 0) >/dev/null 2>&1 & watcher=$!
"$@" 3<&-; code=$?
kill $watcher; wait $watcher 2>/dev/null; exit $code"""
# The program starts once its priority has been lowered, so that all its processes inherit that.
_AWAIT_START = "read _ || exit\n"
_DRAIN_SECONDS = 1
_KILLED = 128 + signal.SIGKILL


@dataclass(frozen=True)
class Result:
    """`code` is None if the time ran out. `errors` is standard error where it was asked for apart.

    `exceeded` says which limit stopped the command, and how to raise it.
    """

    code: int | None
    output: str
    seconds: float
    errors: str = ""
    exceeded: str = ""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def ending(self) -> str:
        if self.exceeded:
            return f"stopped: {self.exceeded}"
        return f"timed out after {self.seconds:.0f} s" if self.code is None else f"exit {self.code}"

    def __str__(self) -> str:
        return f"{self.output.rstrip()}\n[{self.ending}]".lstrip("\n")


class Clipper:
    """Keeps the head and the tail of a stream, in bounded memory."""

    def __init__(self, limit: int, on_output: Callable[[bytes], None] = lambda chunk: None) -> None:
        self._limit = limit
        self._on_output = on_output
        self._head = self._tail = b""
        self._total = 0

    def feed(self, chunk: bytes) -> None:
        self._on_output(chunk)
        self._total += len(chunk)
        room = self._limit // 3 - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[self._limit // 3 - self._limit :]

    def __str__(self) -> str:
        dropped = self._total - len(self._head) - len(self._tail)
        gap = f"\n[… {dropped:,} bytes left out …]\n".encode() if dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def clip(text: str, limit: int) -> str:
    clipper = Clipper(limit)
    clipper.feed(text.encode(errors="replace"))
    return str(clipper)


def run_bounded(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    seconds: float,
    limit: int,
    secrets: Secrets,
    cancelled: Callable[[], bool] = lambda: False,
    stdin: Path = Path(os.devnull),
    errors_apart: bool = False,
    watch: "Watch | None" = None,
    on_output: Callable[[bytes], None] = lambda chunk: None,
) -> Result:
    """Run a program within its limits. `on_output` gets each chunk of output, and b"" several times a second."""
    started = time.monotonic()
    output, errors = Clipper(limit, on_output), Clipper(limit)
    with (
        subprocess.Popen(
            ["/bin/sh", "-c", _AWAIT_START + _LIFELINE, "sh", str(stdin), *argv],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if errors_apart else subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as pipes,
    ):
        for pipe, clipper in ((process.stdout, output), (process.stderr, errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, clipper)
        try:
            if watch:
                watch.lower_priority(process.pid)
            assert process.stdin
            os.write(process.stdin.fileno(), b"\n")
            exceeded = _follow(process, pipes, started + seconds, cancelled, watch, on_output)
            code = process.returncode
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        deadline = time.monotonic() + _DRAIN_SECONDS
        while pipes.get_map() and time.monotonic() < deadline:
            _read(pipes)
    taken = time.monotonic() - started
    if watch and not exceeded:
        exceeded = watch.exceeded_at_end()
    if exceeded:
        code = _KILLED
    return Result(code, secrets.redact(str(output)), taken, secrets.redact(str(errors)), exceeded)


@contextmanager
def talking_to(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], errors: Path
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Start a program and yield its stdin and stdout. Its processes die when the block or the engine ends."""
    theirs, ours = os.pipe()
    command = ["/bin/sh", "-c", _LIFELINE, "sh", f"/dev/fd/{theirs}", *argv]
    with (
        os.fdopen(ours, "wb", buffering=0) as to_it,
        errors.open("wb") as log,
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[theirs],
            start_new_session=True,
        ) as process,
    ):
        os.close(theirs)
        assert process.stdout
        try:
            yield to_it, process.stdout
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _follow(
    process: subprocess.Popen[bytes],
    pipes: selectors.BaseSelector,
    deadline: float,
    cancelled: Callable[[], bool],
    watch: "Watch | None",
    on_output: Callable[[bytes], None],
) -> str:
    """Read output until the program ends, its time runs out or it passes a limit. Returns that limit, if any."""
    asked = time.monotonic()
    while process.poll() is None and time.monotonic() < deadline:
        if pipes.get_map():
            _read(pipes)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        if watch and (exceeded := watch.exceeded(process.pid)):
            return exceeded
        if time.monotonic() - asked > 0.2:
            asked = time.monotonic()
            on_output(b"")
            if cancelled():
                raise Interrupted("stopped")
    return ""


def _read(pipes: selectors.BaseSelector) -> None:
    for key, _ in pipes.select(0.1):
        if chunk := os.read(key.fd, 65536):
            key.data.feed(chunk)
        else:
            pipes.unregister(key.fileobj)
