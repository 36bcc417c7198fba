"""Calls every tool of the MCP server with every argument, on the bare wire as any client would."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

from shapes import Shapes
from stage import unpack

vault, _ = unpack()
saw, numbers = Shapes("assistant", keys_are_fields=True), itertools.count(1)
argv = [Path(sys.executable).with_name("shiftline"), "mcp", "--vault", vault]


def send(**message):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    server.stdin.flush()


def request(method, **params):
    send(id=(number := next(numbers)), method=method, params=params)
    return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == number)["result"]


def use(tool, **arguments):
    result = request("tools/call", name=tool, arguments=arguments)
    assert not result.get("isError"), result
    return saw(tool, result["structuredContent"])


with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"})
    send(method="notifications/initialized")
    reads = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in request("tools/list")["tools"]}
    assert all(reads[name] for name in ("board", "ticket", "search", "brief"))
    assert use("board")["count"] == 4 and use("board", lane="done")["tickets"][0]["id"] == "T-1"
    assert use("ticket", id="T-1")["decision"] == "D-2"
    assert "D-2" in [note["id"] for note in use("search", text="halves")["notes"]]
    assert "D-2" in use("brief", ticket="T-1")["result"]
    assert use("add_ticket", title="Later", body="Text.", decision="D-1")["lane"] == "backlog"
    assert use("propose_fact", subject="db.version", value="15", note="The README says so.")["state"] == "proposed"
    assert request("tools/call", name="ticket", arguments={"id": "T-99"})["isError"]
saw.compare()
