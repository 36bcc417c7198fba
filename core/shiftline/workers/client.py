"""The line's side: putting an order in the store, and waiting for a worker's reply. Any trouble means a wait."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.service import RPCError

from shiftline.errors import Interrupted, Later
from shiftline.log import ignoring
from shiftline.repo.mirror import BASE, Mirror
from shiftline.sandbox.base import Sandbox
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import read_setup_files
from shiftline.sandbox.toolchain import exact_versions
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.installing import NeedsNetwork, SetupFailed
from shiftline.trees.making import Trees
from shiftline.workers.connection import CALL_TIMEOUT, Server
from shiftline.workers.store import Order, Store, Stored, WorkerReply
from shiftline.workers.workflow import CheckWorkflow

_ASK_SECONDS = 5
_KEPT_DAYS = 2


def server_of(trees: Trees) -> Server:
    settings = trees.config.workers
    assert settings
    return Server(settings, settings.queue_for(trees.state.name), trees.secrets, trees.vault)


def run_remotely(trees: Trees, commit: str, setup: str, work: str, cancelled: Callable[[], bool]) -> str:
    """Have a worker carry out the check run `work`, and return its result. Both are JSON."""
    server = server_of(trees)
    store = Store(server.settings.store, server.queue)
    folder = f"runs/{_day()}-{uuid.uuid4().hex}"

    async def run() -> WorkerReply:
        client = await server.connect()
        await _demand_a_worker(server, client)
        order = store.put(
            f"{folder}/order.json",
            _order(trees.sandbox, trees.mirror, store, folder, [commit, setup], work, cancelled),
        )
        reply = WorkerReply.model_validate_json(store.get(await _await_reply(server, client, order, cancelled)))
        if reply.order != order.sha256:
            raise Later(f"The worker {reply.worker} answered another order, so its result is not used.")
        return reply

    try:
        reply = asyncio.run(run())
    finally:
        store.remove(folder)
    if reply.needs_network:
        raise NeedsNetwork(reply.needs_network, reply.setup_output or "")
    if reply.setup_output is not None:
        cause = f"setup:worker:{inputs_of_setup(trees.mirror, trees.sandbox, setup).key}"
        raise SetupFailed(cause, f"On the worker {reply.worker}: {reply.error}", reply.setup_output)
    if not reply.outcome:
        raise Later(f"The worker {reply.worker} could not run the checks: {reply.error}")
    return reply.outcome


async def _await_reply(server: Server, client: Client, order: Stored, cancelled: Callable[[], bool]) -> Stored:
    handle: WorkflowHandle[CheckWorkflow, str] | None = None
    try:
        handle = await client.start_workflow(
            CheckWorkflow.run,
            order.model_dump_json(),
            id=f"{server.queue}/{order.name}",
            task_queue=server.queue,
            execution_timeout=timedelta(days=1),
            rpc_timeout=CALL_TIMEOUT,
        )
        result = asyncio.ensure_future(handle.result())
        asked = time.monotonic()
        while not (await asyncio.wait([result], timeout=0.2))[0]:
            if cancelled():
                raise Interrupted("stopped")
            if time.monotonic() - asked > _ASK_SECONDS:
                await _demand_a_worker(server, client)
                asked = time.monotonic()
        handle = None
        return Stored.model_validate_json(result.result())
    except RPCError as error:
        raise server.unreachable(error) from None
    except WorkflowFailureError as error:
        raise Later(f"No worker finished the run: {error.cause.__cause__ or error.cause}") from None
    finally:
        if handle:
            # The worker learns of it with its next heartbeat, and kills the command.
            with ignoring(RPCError, doing="call off a run on a worker"):
                await handle.terminate(rpc_timeout=timedelta(seconds=2))


async def _demand_a_worker(server: Server, client: Client) -> None:
    if not await server.listening(client):
        raise Later("No worker is running. `shiftline status` shows how to start one.")


def _order(
    sandbox: Sandbox,
    mirror: Mirror,
    store: Store,
    folder: str,
    commits: Sequence[str],
    work: str,
    cancelled: Callable[[], bool],
) -> Order:
    git, config = mirror.git, sandbox.config
    files = read_setup_files(sandbox.setup_files) if sandbox.setup_files else {}
    base = mirror.real_base(commits[-1])
    root, history = _history(mirror, store, base, cancelled)
    tags = git("for-each-ref", f"--merged={base}", "--format=%(refname) %(objectname)", "refs/tags").splitlines()
    refs = dict(map(str.split, tags)) | {f"refs/heads/{BASE}": base}
    _upload(mirror, store, f"{folder}/changes.pack", [*commits, *refs.values(), f"^{root}"])
    shallow = git.folder / "shallow"
    return Order(
        work=work,
        root=root,
        history=history,
        changes=f"{folder}/changes.pack",
        refs=refs,
        shallow=shallow.read_text() if shallow.exists() else "",
        product=config.product.model_copy(update={"repo": "/nonexistent"}),
        # A result is stored under this machine's inputs, so the worker must use the same versions.
        toolchain=exact_versions(config.toolchain, sandbox.secrets, cancelled),
        services=config.services,
        boundary=config.boundary.model_copy(update={"hooks": []}),
        test_report=config.evidence.test_report,
        setup_files={name: (runs, content.hex()) for name, (runs, content) in files.items()},
    )


def _history(mirror: Mirror, store: Store, base: str, cancelled: Callable[[], bool]) -> tuple[str, str]:
    """Upload the whole history, at most once a day. Returns the commit that it ends at, and its name in the store."""
    with holding(named_lock(mirror.state, "workers-history"), cancelled):
        names = store.names("histories")
        for name in names:
            day, _, root = Path(name).name.removesuffix(".pack").partition("-")
            if day == _day() and name.endswith(".pack") and mirror.git.resolve(root):
                return root, name
        for name in [*names, *store.names("runs")]:
            if Path(name).name < _day(_KEPT_DAYS):
                store.remove(name)
        name = f"histories/{_day()}-{base}.pack"
        _upload(mirror, store, name, [base])
        return base, name


def _upload(mirror: Mirror, store: Store, name: str, revisions: Sequence[str]) -> None:
    with scratch_folder(mirror.state) as folder:
        wanted = "\n".join([*revisions, ""])
        pack = mirror.git("pack-objects", "--quiet", "--revs", "--delta-base-offset", str(folder / "p"), stdin=wanted)
        store.upload(name, folder / f"p-{pack}.pack")


def _day(ago: int = 0) -> str:
    return f"{datetime.now(UTC) - timedelta(ago):%Y%m%d}"
