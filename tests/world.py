"""A real product, vault and line for a test. Only the model is scripted, at the HTTP boundary."""

import atexit
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import contextmanager
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import tomlkit
from typer.testing import CliRunner

from forked import run_forked
from shiftline.demo.server import Said, call
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.line import Line
from shiftline.requests.recording import decide
from shiftline.sandbox.bubblewrap import sandbox_starts
from shiftline.vault.locate import register
from shiftline_tui.cli.app import application

SHIFTLINE = str(Path(sys.executable).parent / "shiftline")
# A product's pytest, without this project's own plugins, which are slow to load.
PLAIN_PYTEST = "pytest" + "".join(
    f" -p no:{name}" for name in ("cacheprovider", "anyio", "asyncio", "hypothesispytest", "xdist", "xdist.looponfail")
)
PRODUCT = {
    "calc.sh": "add() { echo $(($1 + $2)); }\n",
    "tests/run.sh": 'set -e\nfor test in tests/test_*.sh; do sh "$test"; done\n',
    "tests/test_add.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ] || { echo "2 + 3 is not 5"; exit 1; }\n',
    "README.md": "A calculator.\n",
}
SUBMIT = call("submit_work", summary="Did it.")
WRITE = call("write", path="T-1.txt", content="made\n")
PASS = call("submit_review", verdict="pass", findings=[])


def need(present, what):
    """Skip where something is not installed, except in CI, which installs all of it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def git(folder, *args):
    settings = ["-c", "user.name=Operator", "-c", "user.email=operator@example.com", "-c", "commit.gpgsign=false"]
    settings += ["-c", "maintenance.auto=false"]
    done = subprocess.run(["git", "-C", str(folder), *settings, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(folder, files, message="Change"):
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
    write(folder, files)
    git(folder, "add", "--", *files or ["."])
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def until(condition, seconds=60):
    """Wait for a true value. It asks less often as time passes, to leave the processor to what it waits for."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "waited in vain"
        time.sleep(min(0.03 + waited / 20, 0.3))
    return value


def processes(marker):
    """The ids of live processes whose command line holds `marker`."""
    found = []
    for pid in psutil.pids():
        try:
            with io.FileIO(f"/proc/{pid}/cmdline") as file:
                if marker.encode() in file.read().replace(b"\0", b" "):
                    found.append(pid)
        except OSError:
            continue
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def web_server(handler):
    """Yields the address of a server on loopback."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *args: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def ticket_of(asked):
    return asked.goal.partition("<ticket>\n# ")[2].partition(":")[0]


def run(command):
    return call("run", command=command)


def put(path, content):
    return call("write", path=path, content=content)


def proven(name="T-1"):
    """A developer's replies for a change that needs no eyes: a file, and a test that fails without it."""
    return [
        Said([*put(f"{name}.txt", "made\n").calls, *put(f"tests/test_{name}.sh", f"test -f {name}.txt\n").calls]),
        SUBMIT,
    ]


def independent_test(script="test -f {ticket}.txt"):
    """A tester that writes one test. The default tester writes none, so its changes are flagged `untested`."""

    def replies(asked):
        path = f"tests/test_independent_{ticket_of(asked)}.sh"
        test = {"path": path, "claim": "It is there", "check": f"sh {path}"}
        return [put(path, script.replace("{ticket}", ticket_of(asked)) + "\n"), call("submit_tests", tests=[test])]

    return replies


def spec(check="test -f T-1.txt", files=("T-1.txt",), text="Make the file."):
    return call("submit_spec", spec=text, criteria=[{"text": "It is there", "check": check}], files=list(files))


class Script:
    """Each agent's replies: a list by turn, or a function of the request. By default ticket T-n makes `T-n.txt`."""

    def __init__(self):
        self.asked = []
        self.planner = lambda asked: spec(f"test -f {ticket_of(asked)}.txt", [f"{ticket_of(asked)}.txt"])
        self.developer = lambda asked: [call("write", path=f"{ticket_of(asked)}.txt", content="made\n"), SUBMIT]
        self.tester = [call("submit_tests", tests=[], untestable=["This script has no tests."])]
        self.reviewer = [PASS]
        self.before = lambda asked: None

    def __call__(self, asked):
        self.asked.append(asked)
        if said := self.before(asked):
            return said
        lines = getattr(self, asked.agent) if asked.agent else call("read", path="README.md")
        lines = lines(asked) if callable(lines) else lines
        return lines if isinstance(lines, Said) else lines[min(asked.turn, len(lines) - 1)]

    def to(self, agent):
        return [asked for asked in self.asked if asked.agent == agent]

    def results(self, agent="developer"):
        """What the tools answered in the agent's latest run."""
        return [message["content"] for message in self.to(agent)[-1].messages if message["role"] == "tool"]

    def hold(self, agent, turn=0):
        """Keep a call in flight. Returns an event that is set when it arrives, and one that lets it go."""
        arrived, release = threading.Event(), threading.Event()

        def before(asked):
            if (asked.agent, asked.turn) == (agent, turn):
                arrived.set()
                release.wait(60)

        self.before = before
        return arrived, release


def make_vault(vault, product, address):
    checks = {"tests": "sh tests/run.sh"}
    create_vault(vault, Proposal(str(product), "main", checks=checks, model="openai/scripted", api_base=address))


@cache
def template():
    """A folder with a product and a vault. They are made once per process, since copying them is quicker."""
    temporary = TemporaryDirectory(prefix="shiftline-template-")
    atexit.register(temporary.cleanup)
    folder = Path(temporary.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        commit(folder / "product", PRODUCT)
        make_vault(folder / "vault", folder / "product", "http://127.0.0.1:9/v1")
    for sample in folder.glob("*/.git/hooks/*.sample"):
        sample.unlink()
    return folder


class World:
    def __init__(self, folder, model, address):
        self.folder, self.model, self.address = folder, model, address
        self.product, self.vault = folder / "product", folder / "vault"
        for name in ("product", "vault"):
            shutil.copytree(template() / name, folder / name, copy_function=shutil.copy, dirs_exist_ok=True)
        register(self.vault, str(self.product))
        if not sandbox_starts():
            # The script's commands are known, so they may run without a sandbox.
            self.configure(boundary={"sandbox": "none"})
        self.open_line()

    def create_vault(self):
        make_vault(self.vault, self.product, self.address)
        self.open_line()

    def open_line(self):
        model = {"api_base": self.address, "price": {"input": 1, "output": 2}}
        self.configure(models={"default": model}, clock={"keep_awake": False})
        self.line = Line(self.vault)

    def configure(self, **tables):
        def merge(into, new):
            for key, value in new.items():
                if value is None:
                    into.pop(key, None)
                elif isinstance(value, dict) and key in into:
                    merge(into[key], value)
                else:
                    into[key] = value

        path = self.vault / "shiftline.toml"
        config = tomllib.loads(path.read_text())
        merge(config, tables)
        path.with_suffix(".new").write_text(tomlkit.dumps(config))
        path.with_suffix(".new").replace(path)

    def use_bare_product(self):
        """The product becomes a bare repository, and `product` a clone of it."""
        self.bare = self.folder / "product.git"
        git(self.folder, "clone", "-q", "--bare", "product", "product.git")
        git(self.product, "remote", "add", "origin", str(self.bare))
        self.configure(product={"repo": f"file://{self.bare}"})

    def build(self, *developer, title="Make it", **fields):
        """Add a ready ticket and do a wake-up. Returns the newest request."""
        if developer:
            self.model.developer = list(developer)
        self.line.add(title, lane="ready", **fields)
        self.line.tick()
        return self.line.inbox()[-1]

    def settle(self, request, verdict="approved", text=""):
        """Decide, and carry that out in this process. Returns the request as it then is."""
        decide(self.line.journal, request, verdict, text, "operator")
        self.line.settle()
        return self.line.request(request)

    def approve(self, request):
        """As `line.approve`, without the process that it starts."""
        return self.line.outcome(self.settle(request).id)

    def reject(self, request, why):
        return self.line.outcome(self.settle(request, "rejected", why).id)

    def remove_tester(self):
        git(self.vault, "rm", "-q", "agents/tester.md")

    def try_tools(self, *calls):
        """What the developer's tools answer to these calls."""
        self.build(*calls, call("ask", question="Enough?"))
        return self.model.results()

    def hook(self, script, name="guard.sh", **settings):
        """Register a shell script as the only hook."""
        write(self.vault, {f"hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.vault / "hooks" / name).chmod(0o755)
        self.configure(boundary={"hooks": [f"hooks/{name}"], **settings})

    def keys(self, **values):
        write(self.vault, {".shiftline/env": "".join(f"{name}={value}\n" for name, value in values.items())})
        (self.vault / ".shiftline/env").chmod(0o600)

    def said(self):
        return "\n".join(line.text for line in self.line.bus())

    def engine_process(self, task="run"):
        """An engine that a test may kill."""
        command = [sys.executable, "-m", "shiftline", task, str(self.vault)]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def lane(self, ticket="T-1"):
        return self.line.card(ticket).lane

    def why(self, ticket="T-1"):
        return self.line.why([ticket])[ticket]

    def events(self, kind):
        return [entry.event for entry in self.line.journal.entries([kind])]

    def edit(self, ticket, old, new):
        path = self.vault / self.line.card(ticket).path
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def cli(self, *args, code=0, cwd=None, env=None):
        """Run a command. With `env` it gets a new interpreter, which reads some variables only as it starts."""
        argv, cwd = [SHIFTLINE, *map(str, args)], cwd or self.vault
        if env is None:
            done = run_forked(argv, cwd)
        else:
            options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
            done = subprocess.run(argv, cwd=cwd, env=os.environ | env, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout) if "--json" in args and done.stdout else done.stdout + done.stderr

    def view(self, command, *args):
        """As `cli`, in this process, for a command that only prints."""
        env = {"SHIFTLINE_VAULT": str(self.vault), "COLUMNS": "80"}
        done = CliRunner().invoke(application([command]), [command, *args], env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in args else done.output

    @contextmanager
    def ticking(self):
        """A wake-up in another thread, which has ended when the block does."""
        thread = threading.Thread(target=self.line.tick)
        thread.start()
        yield
        thread.join(90)
        assert not thread.is_alive()

    @contextmanager
    def running(self):
        thread = threading.Thread(target=self.line.run)
        thread.start()
        until(lambda: self.line.status().on_duty)
        try:
            yield
        finally:
            self.line.stop()
            thread.join(30)
