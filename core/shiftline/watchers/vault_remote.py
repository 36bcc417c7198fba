"""Keeps the vault and its remote in step, and keeps a second clone from running a second engine."""

import hashlib
import socket
import threading
import time
from collections.abc import Callable

from shiftline.config import Config
from shiftline.disk import DISK_TROUBLE, ensure_room
from shiftline.engine.cron import Backoff
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import Fatal, Later, ShiftlineError
from shiftline.journal.events import LINE
from shiftline.journal.opening import open_request
from shiftline.journal.store import Journal
from shiftline.journal.views import BusLine
from shiftline.log import log
from shiftline.requests.types.note_conflict import Copy, NoteConflict
from shiftline.sandbox.process import clip
from shiftline.vault.remote import Remote
from shiftline.vault.store import Vault

_DIFF_CHARS = 6000
_TRIES = 3
# How long the engine waits for a remote that does not answer.
PATIENCE_SECONDS = 10
# How old a pull may be when work begins, and how far the remote may fall behind while work goes on.
_FRESH_SECONDS = 2
_PUSH_SECONDS = 30


class RunsElsewhere(Fatal):
    """Another clone of the vault has the engine."""


class VaultRemoteWatcher(Watcher):
    def __init__(
        self, vault: Vault, journal: Journal, report: Callable[[BusLine], None], *, take_over: bool = False
    ) -> None:
        super().__init__(vault, journal)
        self.sync = Sync(vault, journal)
        self._report = report
        self._take_over = take_over
        self._was_working = False

    def start(self, config: Config) -> None:
        if remote := config.vault.remote:
            self.sync.take_engine(remote, take_over=self._take_over)

    def wake(self, config: Config) -> None:
        if remote := config.vault.remote:
            self.sync.start(remote, now=True)

    def after_round(self, round_: Round) -> None:
        self.sync.confirm_engine()
        working = round_.threads.working
        just_ended = self._was_working and not working
        self._was_working = working
        due = just_ended or self.sync.age > (_PUSH_SECONDS if working else _FRESH_SECONDS)
        if (remote := round_.config.vault.remote) and due and self.sync.behind:
            self.sync.start(remote, now=just_ended)

    def before_work(self, round_: Round) -> bool:
        """An idle line pulls the remote's latest notes before it starts any work."""
        self.sync.confirm_engine()
        remote = round_.config.vault.remote
        if not remote or round_.threads.working or self.sync.trouble or self.sync.age < _FRESH_SECONDS:
            return False
        self.sync.start(remote)
        return True

    def before_approval(self, config: Config) -> None:
        """Pull before an irreversible approval is carried out, so that it is checked against the latest notes."""
        if remote := config.vault.remote:
            self.sync.run(remote)
            self.sync.confirm_engine()

    def finish(self) -> None:
        self.sync.finish()
        if self.sync.trouble:
            self._report(BusLine(0, time.time(), None, LINE, None, self.sync.trouble))


class Sync:
    """Pulls and pushes the vault. `trouble` is why the last attempt failed. The line works on meanwhile."""

    def __init__(self, vault: Vault, journal: Journal) -> None:
        self.vault = vault
        self.journal = journal
        self.trouble: str | None = None
        self._backoff = Backoff()
        self._at = 0.0
        self._head: str | None = None
        self._turn = threading.Lock()
        self._worker: threading.Thread | None = None
        self._taken_over: RunsElsewhere | None = None

    @property
    def age(self) -> float:
        return abs(time.time() - self._at)

    @property
    def behind(self) -> bool:
        return self.trouble is not None or self.vault.history.git.resolve("HEAD") != self._head

    def take_engine(self, name: str, *, take_over: bool = False) -> None:
        """Claim the engine for this clone, or raise. A clone that has it already may go on while the remote is down."""
        remote = Remote(self.vault, name)
        try:
            remote.fetch()
            if not self._is_ours(remote) and (take_over or not remote.engine()):
                remote.claim(f"{socket.gethostname()}:{self.vault.root}\n\n{self._identity}\n")
        except Later as error:
            if take_over or not remote.engine():
                raise ShiftlineError(
                    f"{error}\nThe first start must reach it, to see that no other clone runs."
                ) from None
        self._refuse_unless_ours(remote)

    def start(self, name: str, *, now: bool = False) -> None:
        """Start `run`, which goes on in the background if it is slow. Raises if another clone has taken the engine."""
        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self.run, args=[name, now], name="remote", daemon=True)
            self._worker.start()
            self._worker.join(PATIENCE_SECONDS)
        if self._worker.is_alive():
            self.trouble = self.trouble or "The vault's remote is slow to answer."
        self.confirm_engine()

    def finish(self) -> None:
        if self._worker:
            self._worker.join()
        self.confirm_engine()

    def confirm_engine(self) -> None:
        """Raises if another clone has taken the engine."""
        if self._taken_over:
            raise self._taken_over

    def run(self, name: str, now: bool = False) -> None:
        """Pull, then push. After a failure it waits longer each time, unless it is wanted `now`."""
        with self._turn:
            if now or self._backoff.over:
                self._exchange(name)

    def _exchange(self, name: str) -> None:
        remote = Remote(self.vault, name)
        try:
            for attempt in range(1, _TRIES + 1):
                remote.fetch()
                if not remote.engine():
                    self.take_engine(name)
                self._refuse_unless_ours(remote)
                ensure_room(self.vault.root)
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
            self._taken_over = error
        except (ShiftlineError, *DISK_TROUBLE) as error:
            log.warning("%s", error)
            self.trouble = str(error)
            self._backoff.fail()
        self._at = time.time()

    @property
    def _identity(self) -> str:
        return hashlib.sha256(f"{self.journal.id} {self.vault.root}".encode()).hexdigest()[:16]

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
        request = NoteConflict(
            cause="conflict:" + hashlib.sha256(" ".join(copies.values()).encode()).hexdigest()[:16],
            title=f"{', '.join(copies)[:200]} changed both here and on the remote.",
            detail=f"{places}\n\nFrom this machine's (-) to the other (+):\n{clip(diff, _DIFF_CHARS)}",
            copies=[Copy(path=path, copy_path=copy) for path, copy in copies.items()],
        )
        open_request(self.journal, request)
