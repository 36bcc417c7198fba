"""Keeps the vault and its remote in step, and keeps a second clone from running a second engine."""

import hashlib
import logging
import socket
import threading
import time

from shiftline.boundary.process import clip
from shiftline.disk import DISK_TROUBLE, ensure_room
from shiftline.engine.timetable import Backoff
from shiftline.errors import Later, ShiftlineError
from shiftline.gate.lanes import Lanes
from shiftline.journal.asking import open_request
from shiftline.journal.causes import CONFLICT
from shiftline.journal.events import RequestOpened
from shiftline.journal.terms import Copy
from shiftline.vault.remote import Remote

log = logging.getLogger("shiftline")

_DIFF_CHARS = 6000
_TRIES = 3
# How long the engine stands still for a remote that does not answer.
PATIENCE_SECONDS = 10


class RunsElsewhere(ShiftlineError):
    """Another clone of the vault has the engine."""


class Sync:
    """`trouble` is why the last attempt failed. The line works on without the remote meanwhile."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.trouble: str | None = None
        self._backoff = Backoff()
        self._at = 0.0
        self._head: str | None = None
        self._turn = threading.Lock()
        self._worker: threading.Thread | None = None
        self._ousted: RunsElsewhere | None = None

    @property
    def age(self) -> float:
        return abs(time.time() - self._at)

    @property
    def behind(self) -> bool:
        return self.trouble is not None or self.lanes.vault.history.git.resolve("HEAD") != self._head

    def take_engine(self, name: str, *, take_over: bool = False) -> None:
        """Raises unless this clone has the engine, or can get it. One that has it may go on without the remote."""
        remote = Remote(self.lanes.vault, name)
        try:
            remote.fetch()
            if not self._is_ours(remote) and (take_over or not remote.engine()):
                remote.claim(f"{socket.gethostname()}:{self.lanes.vault.root}\n\n{self._identity}\n")
        except Later as error:
            if take_over or not remote.engine():
                raise ShiftlineError(
                    f"{error}\nThe first start must reach it, to see that no other clone runs."
                ) from None
        self._refuse_unless_ours(remote)

    def start(self, name: str, *, now: bool = False) -> None:
        """`run`, in the background once it takes long. Raises if another clone has taken the engine."""
        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self.run, args=[name, now], name="remote", daemon=True)
            self._worker.start()
            self._worker.join(PATIENCE_SECONDS)
        if self._worker.is_alive():
            self.trouble = self.trouble or "The vault's remote is slow to answer."
        self.insist()

    def finish(self) -> None:
        if self._worker:
            self._worker.join()
        self.insist()

    def insist(self) -> None:
        if self._ousted:
            raise self._ousted

    def run(self, name: str, now: bool = False) -> None:
        """Pull, then push. After a failure it waits longer each time, unless it is wanted `now`."""
        with self._turn:
            if now or self._backoff.over:
                self._exchange(name)

    def _exchange(self, name: str) -> None:
        remote = Remote(self.lanes.vault, name)
        try:
            for attempt in range(1, _TRIES + 1):
                remote.fetch()
                if not remote.engine():
                    self.take_engine(name)
                self._refuse_unless_ours(remote)
                ensure_room(self.lanes.vault.root)
                remote.merge(self._ask)
                self._head = remote.git.resolve("HEAD")
                try:
                    remote.push()
                    break
                except Later as error:
                    if attempt == _TRIES or "[rejected]" not in str(error):
                        raise
            self.trouble = None
            self._backoff.clear()
        except RunsElsewhere as error:
            self._ousted = error
        except (ShiftlineError, *DISK_TROUBLE) as error:
            log.warning("%s", error)
            self.trouble = str(error)
            self._backoff.fail()
        self._at = time.time()

    @property
    def _identity(self) -> str:
        return hashlib.sha256(f"{self.lanes.journal.id} {self.lanes.vault.root}".encode()).hexdigest()[:16]

    def _is_ours(self, remote: Remote) -> bool:
        return remote.engine().endswith(self._identity)

    def _refuse_unless_ours(self, remote: Remote) -> None:
        if not self._is_ours(remote):
            raise RunsElsewhere(
                f"This vault's engine is at {remote.engine().splitlines()[0]}. Write tickets here and push them.\n"
                "To move the engine here, stop it there and use `run --take-over` or `tick --take-over`."
            )

    def _ask(self, copies: dict[str, str], diff: str) -> None:
        places = "\n".join(f"{path} is this machine's version, and {copy} the other." for path, copy in copies.items())
        request = RequestOpened(
            kind="contradiction",
            cause=CONFLICT + hashlib.sha256(" ".join(copies.values()).encode()).hexdigest()[:16],
            title=f"{', '.join(copies)[:200]} changed both here and on the remote.",
            detail=f"{places}\n\nFrom this machine's (-) to the other (+):\n{clip(diff, _DIFF_CHARS)}",
            copies=[Copy(path=path, copy_path=copy) for path, copy in copies.items()],
        )
        open_request(self.lanes.journal, request)
