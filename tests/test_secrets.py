"""Each line holds its own secrets."""

import os
from http.server import BaseHTTPRequestHandler

from shiftline.line import Line
from world import World, git, web_server

FIRST, SECOND = "first-" + "k3y" * 6, "second-" + "k3y" * 6


def test_a_key_is_masked_in_a_fact_that_is_proposed_as_the_first_call(world):
    world.keys(DEPLOY_TOKEN=FIRST)
    Line(world.vault).memory.propose("deploy.token", FIRST, f"It is {FIRST}.", "assistant")
    history = git(world.vault, "log", "--patch")
    assert FIRST not in history and "It is [secret]." in history


def test_two_lines_in_one_process_keep_their_own_keys(world, model, monkeypatch):
    """litellm finds this provider's key and address by itself, so it too must ask the right line."""
    keys = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append((self.path.split("/")[1], self.headers["Authorization"].split()[1]))
            self.send_error(401)

    other = World(world.folder / "other", model, world.address)
    with web_server(Provider) as address:
        # If the address were not found, the call would still stay on this machine.
        monkeypatch.setenv("HTTPS_PROXY", address)
        for one, name, key in ((world, "first", FIRST), (other, "second", SECOND)):
            one.keys(
                MISTRAL_API_KEY=key,
                MISTRAL_API_BASE=f"{address}/{name}/v1",
                MISTRAL_AZURE_API_BASE=f"{address}/{name}/v1",
            )
            one.configure(models={"default": {"name": "mistral/small", "api_base": None}})
            one.line.add("Make it")
        for one in (world, other):
            one.line.tick()
    assert keys == [("first", FIRST), ("second", SECOND)]
    assert "MISTRAL_API_KEY" not in os.environ
    assert world.line.redact(f"{FIRST} {SECOND}") == f"[secret] {SECOND}"
