"""A worker: it takes orders from one vault's queue, and runs each in the sandbox with a snapshot cache of its own."""

import asyncio
import os
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.worker import Worker

from shiftline.config import Config, EvidenceSettings
from shiftline.config.models import Model
from shiftline.disk import replace_file, state_home
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.git.creating import create_repository
from shiftline.repo.mirror import BASE, Mirror
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.scratch import clear_abandoned, scratch_folder
from shiftline.sandbox.setup_files import stored_copy
from shiftline.secrets import Secrets
from shiftline.trees.installing import NeedsNetwork, SetupFailed
from shiftline.trees.making import Trees
from shiftline.workers.connection import Server
from shiftline.workers.store import Order, Store, Stored, WorkerReply
from shiftline.workers.workflow import ACTIVITY, HEARTBEAT_SECONDS, CheckWorkflow

_SIGNAL_SECONDS = 0.1

# Carries out a check run that is given as JSON, and returns its outcome as JSON.
Perform = Callable[[Trees, str, Callable[[], bool]], str]


class WorkerSecrets(Secrets):
    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__()
        self._own = {name: value for name, value in variables.items() if value}
        self._remember(variables.values())


@dataclass(frozen=True)
class CheckWorker:
    """An order may use only the `setup_secrets` named here, and may go without a sandbox only if that is allowed."""

    server: Server
    perform: Perform
    setup_secrets: Collection[str] = ()
    may_run_unsandboxed: bool = False

    @property
    def name(self) -> str:
        return f"{socket.gethostname()}:{os.getpid()}"

    def serve(self, slots: int, started: Callable[[str], None]) -> None:
        """Take orders until SIGINT or SIGTERM. Runs that are under way then go to another worker."""
        clear_abandoned(state_home() / "workers" / self.server.queue)
        with ThreadPoolExecutor(slots) as threads:
            asyncio.run(self._serve(threads, slots, started))

    async def _serve(self, threads: ThreadPoolExecutor, slots: int, started: Callable[[str], None]) -> None:
        @activity.defn(name=ACTIVITY, no_thread_cancel_exception=True)
        def check(order: str) -> str:
            with _heartbeats():
                reply = self._answer(Stored.model_validate_json(order))
            # Whatever stops this worker may have ended the command too, and that is not the command's failure.
            time.sleep(_SIGNAL_SECONDS)
            if stopping.is_set():
                raise Interrupted("the worker was stopped")
            return reply.model_dump_json()

        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        Store(self.server.settings.store, self.server.queue).names("runs")
        client = await self.server.connect(self.name)
        # With no cached workflows, none is tied to a worker that may be lost.
        async with Worker(
            client,
            task_queue=self.server.queue,
            workflows=[CheckWorkflow],
            activities=[check],
            activity_executor=threads,
            max_concurrent_activities=slots,
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
            disable_eager_activity_execution=True,
        ):
            while self.name not in await self.server.listening(client):
                await asyncio.sleep(0.2)
            started(self.name)
            await stopping.wait()

    def _answer(self, stored: Stored) -> Stored:
        """Carry out an order and store the reply. A cancelled run raises, and so leaves no reply."""
        store = Store(self.server.settings.store, self.server.queue)
        order = Order.model_validate_json(store.get(stored))
        reply = WorkerReply(order=stored.sha256, worker=self.name)
        try:
            trees = self._trees(order)
            _receive(trees.mirror, store, order)
            reply.outcome = self.perform(trees, order.work, activity.is_cancelled)
        except SetupFailed as error:
            reply.error, reply.setup_output = str(error), error.detail
            reply.needs_network = error.paths if isinstance(error, NeedsNetwork) else []
        except (ShiftlineError, OSError) as error:
            reply.error = self.server.secrets.redact(str(error))
        return store.put(f"{stored.name.rpartition('/')[0]}/reply-{uuid.uuid4().hex}.json", reply)

    def _trees(self, order: Order) -> Trees:
        if order.boundary.sandbox == "none" and not self.may_run_unsandboxed:
            raise ShiftlineError("The vault uses no sandbox, and the worker was started without --no-sandbox.")
        if withheld := set(order.product.setup_secrets) - set(self.setup_secrets):
            raise ShiftlineError(f"Set-up needs ${min(withheld)}. Start the worker with --secret {min(withheld)}.")
        config = Config(
            product=order.product,
            toolchain=order.toolchain,
            services=order.services,
            boundary=order.boundary,
            evidence=EvidenceSettings(test_report=order.test_report),
            checks={"unused": "true"},
            models={"default": Model(name="unused")},
        )
        state = state_home() / "workers" / self.server.queue
        files = {name: (runs, bytes.fromhex(content)) for name, (runs, content) in order.setup_files.items()}
        return Trees(config, state, state, self.server.secrets, setup_folder=stored_copy(state, files))


def _receive(mirror: Mirror, store: Store, order: Order) -> None:
    """Unpack an order's commits into the mirror. Git names objects by content, so a pack cannot forge a commit."""
    git = mirror.git
    with holding(named_lock(mirror.state, "receiving"), activity.is_cancelled), scratch_folder(mirror.state) as folder:
        create_repository(git, order.root, "--bare", f"--initial-branch={BASE}")
        if order.shallow:
            replace_file(git.folder / "shallow", order.shallow.encode())
        has_history = git.resolve(f"refs/roots/{order.root}")
        for name in [order.changes] if has_history else [order.history, order.changes]:
            store.download(name, folder / "pack")
            unpack = ("unpack-objects", "-q") if name == order.changes else ("index-pack", "--stdin")
            git(*unpack, stdin=(folder / "pack").read_bytes())
        refs = order.refs | {f"refs/roots/{order.root}": order.root}
        changed = "".join(f"update {name} {oid}\n" for name, oid in refs.items())
        git("update-ref", "--stdin", stdin=changed)


@contextmanager
def _heartbeats() -> Iterator[None]:
    """Send heartbeats, which tell the server that this worker is alive and bring back any cancellation."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            activity.heartbeat()

    thread = threading.Thread(target=copy_context().run, args=[beat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
