"""Checks on workers, through a real Temporal server."""

import asyncio
import shlex
import shutil
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import hpack
import psutil
import pytest

from conda_mirror import conda_mirror
from seat import seated
from shiftline import ConfigError, Workers
from shiftline.checks import check_run
from shiftline.checks.running import run_checks
from shiftline.demo.server import Said
from shiftline.errors import Later
from shiftline.journal.events import Postponed, SentBack
from shiftline.journal.results.check import Checked
from shiftline.workers import client
from temporal import temporal_server, worker
from world import SUBMIT, commit, free_port, need, processes, proven, put, until


@pytest.fixture(scope="module")
def address():
    need(shutil.which("temporal"), "the Temporal server")
    with temporal_server() as address:
        yield address


@pytest.fixture
def start(world, address, sandboxed):
    """Starts a worker with the command that `status` shows."""
    world.configure(workers={"temporal": address, "store": f"file://{world.folder}/store"})
    with ExitStack() as stack:

        def start(name="one", **options):
            words = shlex.split(world.line.workers().command)[2:]
            return stack.enter_context(worker(world.folder / name, *words, **options))

        yield start


def checks(world, cancelled=lambda: False):
    trees = world.line._trees()
    base = trees.mirror.fetch_base()
    return run_checks(trees, base, base, [], cancelled=cancelled)


async def test_checks_and_trials_run_on_a_worker_and_the_check_before_landing_does_not(world, start):
    world.keys(OPENAI_API_KEY="sk-0123456789abcdef")
    world.configure(product={"setup": "echo installed >packages"})
    world.configure(checks={"tests": "test -f packages && sh tests/run.sh"})
    process = await asyncio.to_thread(start)
    request = await asyncio.to_thread(world.build, *proven())
    assert [mark.undone for mark in request.merge.evidence.marks] == ["noticed", None]
    assert list((world.folder / "one").glob("shiftline/workers/*/snapshots/*/repo/packages"))
    assert not list((world.folder / "store").glob("*/runs/*"))
    assert world.cli("status", "--json")["workers"]["names"][0].endswith(f":{process.pid}")
    async with seated(world) as seat:
        await seat.sees("1 worker: ")
    assert ("workers", "ok") in await asyncio.to_thread(lambda: [(one.name, one.state) for one in world.line.doctor()])

    process.kill()
    world.configure(workers=None)
    runs = len(world.events(Checked))
    assert world.settle(request.id).outcome == "done" and len(world.events(Checked)) == runs + 1


def test_an_order_holds_no_key_and_an_answer_for_another_tree_is_refused(world, start, monkeypatch):
    world.keys(OPENAI_API_KEY="sk-0123456789abcdef")
    start()
    monkeypatch.setattr(client.Store, "remove", lambda self, name: None)
    assert checks(world)[0].passed
    (order,) = (file.read_text() for file in (world.folder / "store").glob("*/runs/*/order.json"))
    assert "0123456789abcdef" not in order and str(world.product) not in order

    (reply,) = (
        client.WorkerReply.model_validate_json(file.read_text()) for file in world.folder.glob("store/*/runs/*/reply*")
    )
    commit(world.product, {"calc.sh": "broken"})
    assert not checks(world)[0].passed
    monkeypatch.setattr(client, "run_remotely", lambda *_: reply.outcome)
    with pytest.raises(Later, match="another tree"):
        checks(world)
    assert check_run.CheckRunResult.model_validate_json(reply.outcome).runs[0].ok


def test_a_killed_workers_run_goes_to_another_and_a_cancelled_run_leaves_no_process(world, start):
    marker = f"sleep 5.{free_port()}"
    world.configure(checks={"tests": f"{marker}; exit 3"})
    first = start()
    results = []
    thread = threading.Thread(target=lambda: results.extend(checks(world)))
    thread.start()
    until(lambda: processes(marker))
    first.kill()
    start("two")
    thread.join(90)
    assert [result.output for result in results] == ["[exit 3]"]

    marker = f"sleep 500.{free_port()}"
    world.configure(checks={"tests": marker})
    with pytest.raises(client.Interrupted):
        checks(world, cancelled=lambda: bool(processes(marker)))
    until(lambda: not processes(marker), 30)


def test_a_worker_that_is_stopped_with_its_commands_reports_no_failure(world, start):
    marker = f"sleep 3.{free_port()}"
    world.keys(DB_PASSWORD="a-password-for-tests")
    world.configure(checks={"tests": f"{marker} && echo a-password-for-tests"})
    first = psutil.Process(start().pid)
    with ThreadPoolExecutor() as pool:
        results = pool.submit(checks, world)
        until(lambda: processes(marker))
        for process in [first, *first.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        start("two")
        assert [result.output for result in results.result(90)] == ["[secret]\n[exit 0]"]


def test_trials_that_wait_for_a_worker_end_with_their_time_and_a_failed_landing_needs_no_server(world, start):
    start()
    world.configure(checks={"tests": "sleep 1; sh tests/run.sh"}, evidence={"seconds": 2})
    parts = [call for number in range(8) for call in put(f"part-{number}.sh", "true\n").calls]
    request = world.build(Said([*parts, *proven()[0].calls]), SUBMIT)
    assert [mark.undone for mark in request.merge.evidence.marks].count("untried") >= 6

    commit(world.product, {"tests/test_not.sh": "! test -f T-1.txt\n"})
    world.configure(workers={"temporal": f"127.0.0.1:{free_port()}"})
    world.settle(request.id)
    assert world.lane() == "ready"


def test_without_a_worker_or_a_server_the_ticket_waits_and_loses_no_attempt(world, start, address):
    world.line.add("Make it", lane="ready")
    world.line.tick()
    assert "No worker is running" in world.why() and "No worker" in world.cli("status")
    world.configure(workers={"temporal": f"127.0.0.1:{free_port()}"})
    world.line.tick()
    assert "cannot be used: Connection refused" in world.events(Postponed)[-1].reason and world.line.inbox() == []

    world.configure(workers={"temporal": address}, budget={"attempts": 1})
    start()
    world.line.tick()
    assert world.lane() == "review" and world.events(SentBack) == []


def test_a_server_off_loopback_must_authenticate(world):
    world.configure(workers={"temporal": "temporal.invalid:7233", "store": "memory://"})
    with pytest.raises(ConfigError, match="must authenticate"):
        world.line.config()
    assert Workers(temporal="temporal.invalid:7233", store="memory://", api_key_env="KEY").uses_tls


@contextmanager
def tls_in_front_of(address, folder, headers):
    """The development server has neither TLS nor keys. This demands a client certificate, and notes the headers."""
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-CA", "ca.pem", "-CAkey", "ca.key"]
    for name, options in (("ca", ["-subj", "/CN=test"]), ("own", [*subject, *leaf])):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
        subprocess.run([*command, "-out", f"{name}.pem", *options], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "own.pem", folder / "own.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def forward(reader, writer):
        theirs, to_server = await asyncio.open_connection(*address.split(":"))

        async def back():
            while data := await theirs.read(65536):
                writer.write(data)

        replies = asyncio.create_task(back())
        decoder = hpack.Decoder()
        to_server.write(await reader.readexactly(24))
        while len(head := await reader.read(1)) and (head := head + await reader.readexactly(8)):
            payload = await reader.readexactly(int.from_bytes(head[:3]))
            headers.update(decoder.decode(payload) if head[3] == 1 else ())
            to_server.write(head + payload)
        replies.cancel()
        to_server.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(forward, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"localhost:{server.sockets[0].getsockname()[1]}"
    loop.call_soon_threadsafe(loop.stop)


def test_tls_a_client_certificate_and_an_api_key_reach_the_server(world, start, address):
    headers = {}
    with tls_in_front_of(address, world.folder, headers) as secured:
        world.configure(workers={"temporal": secured, "tls": True, "api_key_env": "TEMPORAL_KEY"})
        assert "$TEMPORAL_KEY is not set" in world.line.workers().problem
        world.keys(TEMPORAL_KEY="key-0123456789")
        assert "cannot be used" in world.line.workers().problem and not headers

        files = {"ca_file": "ca.pem", "cert_file": "own.pem", "key_file": "own.key"}
        world.configure(workers={name: str(world.folder / file) for name, file in files.items()})
        with worker(world.folder / "one", "--vault", world.vault):
            assert checks(world)[0].passed and headers["authorization"] == "Bearer key-0123456789"


def test_a_worker_installs_the_very_version_that_the_engine_has(world, start, monkeypatch):
    with conda_mirror(world.folder / "programs", monkeypatch) as mirror:
        world.configure(toolchain={"node": "7"}, checks={"tests": "node | grep v7.1.0"})
        world.line._trees().sandbox.prefixes()
        mirror.publish("7.2.0")
        start(env={"XDG_DATA_HOME": str(world.folder / "worker's programs")})
        assert [(result.passed, result.on_worker) for result in checks(world)] == [(True, True)]
        assert len(mirror.downloads) == 2
