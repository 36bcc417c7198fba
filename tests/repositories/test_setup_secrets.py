import io
import json
import shutil
import subprocess
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.demo.server import call
from world import SUBMIT, WRITE, commit, need, run, web_server

TOKEN = "made-up-registry-token"


@pytest.fixture
def registry():
    """A registry with one package, which it serves only for the token."""
    manifest = {"name": "private-lib", "version": "1.0.0"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(json.dumps(manifest))
        archive.addfile(entry, io.BytesIO(json.dumps(manifest).encode()))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return self.send_error(401)
            versions = {"1.0.0": manifest | {"dist": {"tarball": f"{address}/private-lib.tgz"}}}
            listing = json.dumps({"name": "private-lib", "versions": versions}).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(packed.getvalue() if self.path.endswith(".tgz") else listing)

    with web_server(Handler) as address:
        yield address


def test_a_registry_token_reaches_set_up_and_nothing_else(world, model, registry, sandboxed, monkeypatch, diagnose):
    need(shutil.which("npm"), "npm")
    monkeypatch.setenv("HOME", str(world.folder / "home"))
    npmrc = f"{registry.removeprefix('http:')}/:_authToken=${{NPM_TOKEN}}\nupdate-notifier=false\n"
    commit(world.product, {".npmrc": npmrc, "package.json": '{"dependencies": {"private-lib": "1.0.0"}}'})
    install = f"npm install --no-audit --no-package-lock --registry {registry} --noproxy 127.0.0.1"
    careless = 'echo "token=$NPM_TOKEN" | tee ~/login node_modules/login && printf "deploy:$NPM_TOKEN" | base64 >~/auth'
    world.configure(product={"setup": f"{install} && {careless}"}, checks={"lib": "test -d node_modules/private-lib"})
    found = {found.name: found for found in world.line.doctor()}
    assert ".npmrc reads $NPM_TOKEN" in found["set-up secrets"].text and "401" in found["set-up"].detail

    world.configure(product={"setup_secrets": ["NPM_TOKEN"]})
    world.keys(NPM_TOKEN=TOKEN)
    merge = world.build(run('echo "[${NPM_TOKEN-unset}]"; cat ~/login'), run("cat ~/auth"), WRITE, SUBMIT)
    assert model.results()[0] == f"[]\ntoken={'x' * len(TOKEN)}\n[exit 0]"
    assert "x" * len(TOKEN) in model.results()[1]
    holders = subprocess.run(["grep", "-rlF", TOKEN, world.folder], capture_output=True, text=True).stdout.split()
    assert holders == [str(world.vault / ".shiftline/env")]
    assert "Merged T-1" in world.approve(merge.id)


def test_a_missing_secret_is_named_and_a_printed_one_is_redacted(world, model):
    world.configure(product={"setup": "echo got $LOGIN; false", "setup_secrets": ["LOGIN"]})
    request = world.build()
    assert "Set-up needs $LOGIN" in request.asks.title and not model.asked
    world.keys(LOGIN="made-up-1")
    world.approve(request.id)
    world.line.tick()
    assert "got [secret]" in world.line.inbox()[0].asks.detail


def test_a_lock_command_gets_the_secret_but_not_ci_and_may_not_write_the_secret_down(world, model):
    commit(world.product, {"deps.lock": ""})
    world.keys(LOGIN="made-up-1")
    world.configure(product={"setup": "true", "setup_secrets": ["LOGIN"], "ci": True})
    ask = call("request", kind="dependency", reason="Lock.", command='test -z "$CI" && echo $LOGIN >deps.lock')
    with pytest.raises(Exception, match=r"wrote a secret to deps\.lock"):
        world.approve(world.build(ask, call("ask", question="Now?")).id)
