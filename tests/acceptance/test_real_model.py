"""A real model that is far too small for the job, behind llama.cpp's server."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx
import pytest

from shiftline.demo.server import call
from world import free_port, git, run, until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800)]


@contextmanager
def serving(command, url, env=None):
    def up():
        with suppress(httpx.HTTPError):
            return httpx.get(url).is_success

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, **quiet) as server:
        try:
            until(up, 120)
            yield
        finally:
            server.terminate()


def convert(folder):
    """ollama turns the published weights into the file format that llama.cpp reads."""
    from huggingface_hub import snapshot_download

    snapshot_download(MODEL, local_dir=folder / "weights", allow_patterns=["*.json", "model.safetensors", "*.txt"])
    (folder / "Modelfile").write_text("FROM ./weights\n")
    host = f"127.0.0.1:{free_port()}"
    env = os.environ | {"HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HTTPS_PROXY": host}
    with serving(["ollama", "serve"], f"http://{host}", env):
        subprocess.run(["ollama", "create", "small"], cwd=folder, env=env, check=True, capture_output=True)
    return max(folder.glob(".ollama/models/blobs/*"), key=lambda blob: blob.stat().st_size)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    assert shutil.which("ollama") and shutil.which("llama-server"), "install ollama and llama.cpp"
    port, weights = free_port(), convert(tmp_path_factory.mktemp("model"))
    command = [
        "llama-server",
        "-m",
        weights,
        "--jinja",
        "-c",
        "8192",
        "-np",
        "1",
        "-t",
        "1",
        "--host",
        "127.0.0.1",
        "--port",
    ]
    with serving([*command, str(port)], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


def test_the_servers_own_figures_say_that_a_long_run_stays_in_its_cache(world, model, llama):
    """The steps are scripted. The server reads each request, and its count of tokens is the one that is used."""
    steps = [*(run(f"seq {turn}00 {turn}45") for turn in range(1, 32)), call("ask", question="Enough?")]

    def reply(asked):
        answer = httpx.post(
            f"{llama}/chat/completions", json=asked.body | {"max_completion_tokens": 1, "max_tokens": 1}, timeout=600
        )
        return replace(steps.pop(0), usage=answer.raise_for_status().json()["usage"])

    model.developer = reply
    world.configure(models={"default": {"window": 8192, "max_output_tokens": 256}}, budget={"idle_turns": 100})
    world.build()
    ledger = world.line.context("run-1")
    compactions = sum(len(turn.compactions) for turn in ledger.turns)
    print(f"\n{len(ledger.turns)} turns, {compactions} compactions, {ledger.cache_share:.1%} cached: {ledger.spend}")
    assert not steps and compactions and ledger.cache_share >= 0.9


def test_a_model_too_weak_for_the_job_leaves_the_ticket_blocked_with_a_plain_reason(world, llama):
    main = git(world.product, "rev-parse", "main")
    world.configure(
        models={"default": {"api_base": llama, "price": None, "max_output_tokens": 256}},
        budget={"run_turns": 8, "run_tokens": 30_000},
    )
    world.line.add("Add subtraction", body="calc.sh needs a `sub` function, with a test.")
    world.cli("tick")

    (request,), spent = world.line.inbox(), world.line.spend()
    print(f"\n{request.asks.title}\n{request.asks.detail}\n{spent}")
    assert (world.lane(), request.asks.kind) == ("blocked", "failure")
    assert request.asks.title.startswith("The planner")
    assert 0 < spent.calls <= 8 and 0 < spent.unpriced_tokens <= 30_000
    assert git(world.product, "rev-parse", "main") == main
