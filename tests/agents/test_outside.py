import json
import shutil
import ssl
import sys
import uuid
from base64 import b64decode
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from acp import RequestError

from shiftline.agents.acp.errors import trouble_in_error, trouble_in_words
from shiftline.errors import Later
from shiftline.journal.results.develop import Work
from shiftline.journal.results.review import Reviewed
from shiftline.sandbox.certificates import Authority
from shiftline.sandbox.key_proxy import KeyProxy
from world import commit, git, need, processes, until, web_server, write


def says(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def costs(usd):
    return {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": usd, "currency": "USD"}}


def hire(world, *turns, command=None, **settings):
    write(world.folder, {"turns.json": json.dumps(turns)})
    command = command or f"{sys.executable} -S {Path(__file__).with_name('acp_agent.py')} {world.folder}/turns.json"
    write(world.vault, {"agents/developer.md": f"---\ncommand: {command}\n---\nBuild.\n"})
    world.configure(boundary={"sandbox": "none"}, **settings)


def test_its_requests_pass_through_the_hooks_and_its_work_through_the_checks(world):
    world.hook("grep -q fixtures && { echo 'Not the fixtures.' >&2; exit 2; }; exit 0")
    announced = {
        "sessionUpdate": "tool_call",
        "toolCallId": "1",
        "title": "Edit",
        "kind": "edit",
        "locations": [{"path": "fixtures/a"}],
    }
    asks = [{"toolCallId": "2", "kind": "execute", "rawInput": {"command": ["ls", "-l"]}}, {"toolCallId": "3"}]
    outside = {"toolCallId": "4", "kind": "read", "rawInput": {"filePath": str(world.vault / "contract.md")}}
    hire(world, [announced, {"toolCallId": "1"}, *asks, outside], [says("All "), says("done.")])
    request = world.build()
    answers = git(world.product, "show", "shiftline/T-1:answers.txt").split()
    assert answers == ["my-reject_once", "my-allow_once", "my-reject_once", "my-reject_once"]
    assert "Not accepted yet: Blocked by the operator's hook" in json.dumps(world.line.transcript("run-1"))
    assert (request.merge.evidence.result(Work).summary, request.merge.evidence.result(Reviewed).verdict) == (
        "All done.",
        "pass",
    )
    assert request.merge.evidence.unpriced_calls == 1
    assert "an outside agent" in " ".join(world.view("show", request.id).split())


def test_its_word_counts_for_nothing(world):
    hire(world, ["echo 'add() { :; }' >calc.sh", says("All tests pass.")], budget={"attempts": 1})
    assert world.build().asks.title == "After 1 attempt, check `tests` failed."


@pytest.mark.parametrize(
    ("steps", "settings", "kind", "said"),
    [
        (["sleep {}"], {"outside": {"seconds": 1}}, "failure", "did not finish in 1 s"),
        ([costs(2), costs(3.5), "sleep {}"], {}, "spend", "$3.50 of $3.00 is spent"),
        (["echo Out of luck >&2; kill $PPID"], {}, "failure", "Out of luck"),
        ([says("Nothing to do.")], {}, "failure", "Nothing has changed"),
    ],
)
def test_it_is_held_to_its_time_and_money_and_leaves_no_process(world, steps, settings, kind, said):
    marker = f"600.{uuid.uuid4().int % 10**9}"
    hire(world, [step.format(marker) if isinstance(step, str) else step for step in steps], **settings)
    asks = world.build().asks
    assert asks.kind == kind and said in f"{asks.title} {asks.detail}"
    until(lambda: not processes(f"sleep {marker}"), 5)


def test_stop_ends_it_at_once(world):
    marker = f"600.{uuid.uuid4().int % 10**9}"
    hire(world, [f"sleep {marker}"])
    world.line.add("Make it", lane="ready")
    with world.ticking():
        until(lambda: processes(f"sleep {marker}"))
        world.line.stop_run("T-1")
        until(lambda: not processes(f"sleep {marker}"), 10)
    assert world.line.runs()[0].state == "stopped"


def test_it_is_not_started_where_it_could_not_be_held_to_its_provider(world, sandboxed):
    hire(world, command="opencode acp")
    world.configure(boundary={"sandbox": "auto"})
    assert 'Set boundary.sandbox = "srt"' in world.build().asks.title


MAKES = ["echo made >made.txt", says("Made it.")]
OVERLOADED = {"code": -32603, "message": 'Internal error: API Error: 529 {"error":{"type":"overloaded_error"}}'}


def diagnosis(world):
    return next(found for found in world.line.doctor() if found.name == "outside agent")


@pytest.mark.parametrize(
    ("before", "settings"),
    [("session/new", {}), ("session/prompt", {}), ("session/new", {"auth_method": "own-api-key"})],
)
def test_it_is_logged_in_with_its_key_when_it_asks(world, before, settings):
    hire(world, MAKES, outside={"env": {"LOGIN_BEFORE": before, "OWN_API_KEY": "a-valid-key"}, **settings})
    assert world.build().asks.kind == "merge"


def test_a_login_that_fails_is_one_request_for_all_tickets_and_doctor_shows_it(world):
    commit(world.product, {"CLAUDE.md": "Use tabs."})
    hire(world, MAKES, outside={"env": {"LOGIN_BEFORE": "session/new"}})
    assert (found := diagnosis(world)).state == "failed" and "`own-api-key` failed" in found.detail
    world.line.add("Make another", lane="ready")
    request = world.build()
    assert world.line.inbox() == [request] and "cannot log in" in request.asks.title and request.ticket is None
    world.configure(outside={"env": {"OWN_API_KEY": "a-valid-key"}})
    assert "logged in by `own-api-key`" in diagnosis(world).text
    world.approve(request.id)
    world.line.tick()
    assert (world.lane("T-1"), world.lane("T-2")) == ("review", "review")
    assert "Read and follow: CLAUDE.md" in world.line.transcript("run-1")[0]["content"]


def test_an_outage_is_waited_out_and_costs_no_attempt_and_no_turn(world):
    world.line.add("Make it", lane="ready")
    outages = [[OVERLOADED], [says("stream disconnected before completion: error sending request\n\n")]]
    # An edit of the config ends each wait.
    for seconds, steps in enumerate([*outages, MAKES], 100):
        assert world.line.inbox() == [] and world.line.spend().calls == 0
        hire(world, steps, budget={"attempts": 1, "run_turns": 2}, outside={"seconds": seconds})
        world.line.tick()
        assert steps == MAKES or "provider is not available" in world.why()
    assert world.lane() == "review" and len(world.line.runs(agent="developer")) == 1


@pytest.mark.parametrize(
    ("message", "data", "expected"),
    [
        ("Internal error: API Error: 500 Internal server error", None, "wait"),
        ("Internal error: API Error: Connection error.", None, "wait"),
        ("Internal error: Claude AI usage limit reached|1766750400", None, "wait"),
        ("Internal error", {"message": "Try later.", "codex_error_info": "server_overloaded"}, "wait"),
        ("Internal error", {"codex_error_info": {"http_connection_failed": {"http_status_code": 503}}}, "wait"),
        ("Internal error", {"message": "Try later.", "codexErrorInfo": "usageLimitExceeded"}, "wait"),
        ("Internal error", {"message": "Log in again.", "codexErrorInfo": "unauthorized"}, "outside:login"),
        ("Internal error: API Error: 401 OAuth token has expired.", None, "outside:login"),
        ("API Error: 429 Insufficient balance", None, "outside:credit"),
        ("API Error: 402 Add credits.", {"reason": "in_flight_budget_exhausted"}, "wait"),
        ("Internal error: Credit balance is too low", None, "outside:credit"),
        ("Internal error", {"message": "unexpected status 429: insufficient_quota"}, "outside:credit"),
        ("Internal error: API Error: 400 prompt is too long: 250003 tokens, see rate limits", None, None),
        ("Internal error", {"details": "Cannot read line 503 of status.py"}, None),
    ],
)
def test_trouble_with_its_provider_is_told_from_its_own(message, data, expected):
    trouble = trouble_in_error(RequestError(-32603, message, data))
    assert ("wait" if isinstance(trouble, Later) else trouble and trouble.cause) == expected


def test_a_summary_that_speaks_of_errors_is_not_an_outage():
    assert trouble_in_words("The client now retries on API Error: 503 and when it is rate limited.") is None


def test_it_can_answer_that_no_change_is_needed_and_is_told_why_that_was_rejected(world):
    hire(world, [says("No change is needed: it adds already.")])
    request = world.build()
    assert request.asks.kind == "no-change" and "it adds already" in request.asks.detail
    world.settle(request.id, "rejected", "Not for fractions.")
    hire(world, MAKES)
    world.line.tick()
    assert "Not for fractions." in json.dumps(world.line.transcript("run-1"))
    assert world.lane() == "review"


def test_handing_in_the_same_work_again_disputes_the_criterion_that_it_failed(world):
    hire(world, MAKES)
    request = world.build(body="## Criteria\n- [ ] It is there `test -d made.txt`")
    assert request.asks.title == "The developer disputes a criterion of yours."
    assert len(world.line.runs()) == 2


KEY = "sk-ant-api03-" + "k3y" * 8


@pytest.fixture
def echo():
    """A server on loopback that answers with the key that it was sent. It also stands in for the operator's proxy."""
    got = []

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append((self.headers["x-api-key"], self.rfile.read(int(self.headers["Content-Length"])).decode()))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"you sent {got[-1][0]}".encode())

    with web_server(Echo) as address:
        yield address, got


@pytest.mark.slow
def test_its_commands_see_a_stand_in_and_its_provider_gets_the_key(world, echo):
    need(shutil.which("srt"), "srt")
    address, got = echo
    send = 'curl -sS -H "x-api-key: $OWN_KEY" -d "$OWN_KEY"'
    look = "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'"
    steps = [f"({send} {address}; {send} http://provider.test:81; {look}) 2>&1 | grep -a sk-ant | rev >seen.txt"]
    shutil.copy(Path(__file__).with_name("acp_agent.py"), tools := world.folder / "acp_agent.py")
    allowed = [address.removeprefix("http://"), "provider.test:81"]
    outside = {"allow": allowed, "secrets": ["OWN_KEY"], "env": {"HTTPS_PROXY": address}}
    hire(world, steps, command=f"{sys.executable} -S {tools} {world.folder}/turns.json", outside=outside)
    readable = [sys.prefix, sys.base_prefix, str(tools), f"{world.folder}/turns.json"]
    world.configure(boundary={"sandbox": "srt", "readable": readable})
    world.keys(OWN_KEY=KEY)
    assert world.build().asks.kind == "merge"
    seen = git(world.product, "show", "shiftline/T-1:seen.txt")[::-1]
    assert seen.count("you sent sk-ant-api03-placeholder") == 2 and "OWN_KEY=sk-ant" in seen and KEY not in seen
    assert [key for key, _ in got] == [KEY, KEY] and KEY not in str([body for _, body in got])


def test_the_key_goes_only_to_its_own_provider_and_never_in_the_clear(echo):
    address, got = echo
    port = int(address.rpartition(":")[2])
    hosts = [f"localhost:{port}", "api.anthropic.com", "other.test:81"]
    with KeyProxy({"ANTHROPIC_API_KEY": KEY}, hosts, address) as provider_side:
        headers = {"x-api-key": provider_side.variables["ANTHROPIC_API_KEY"]}
        with httpx.Client(proxy=f"http://127.0.0.1:{provider_side.listen()}", headers=headers) as client:
            urls = ("http://api.anthropic.com", "http://other.test:81", "http://unlisted.test")
            assert [client.post(url, content="-").status_code for url in urls] == [200, 200, 403]
    assert KEY not in str(got)


def test_the_key_is_put_into_a_request_over_tls(tmp_path, monkeypatch):
    authority, got = Authority(tmp_path / "authority.pem"), []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    class Provider(BaseHTTPRequestHandler):
        def setup(self):
            self.request = authority.server_for("localhost").wrap_socket(self.request, server_side=True)
            super().setup()

        def do_GET(self):
            got.extend([self.path, self.headers["Authorization"]])
            self.send_error(401, f"Wrong key {KEY}")

    with web_server(Provider) as address, KeyProxy({"OWN_KEY": KEY}, ["localhost"], None) as keys:
        stand_in, trusting = keys.variables["OWN_KEY"], ssl.create_default_context(cafile=keys.certificate)
        with httpx.Client(proxy=f"http://127.0.0.1:{keys.listen()}", verify=trusting) as client:
            url = f"https://localhost:{address.rpartition(':')[2]}/v1?key={stand_in}"
            answer = client.get(url, headers={"Authorization": f"Bearer {stand_in}"})
    assert got == [f"/v1?key={KEY}", f"Bearer {KEY}"]
    assert answer.status_code == 401 and f"Wrong key {stand_in}" in answer.text


def test_a_password_inside_an_address_gets_a_stand_in_too(world):
    logins = []

    class Gateway(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(b64decode(self.headers["Authorization"].split()[1]))
            self.send_error(404)

    with web_server(Gateway) as address:
        url = address.replace("://", "://me:p%40ss-w0rd@")
        world.keys(GATEWAY=url)
        with KeyProxy({"GATEWAY": url}, [address.removeprefix("http://")], None, world.line.vault.secrets) as keys:
            assert "w0rd" not in keys.variables["GATEWAY"]
            httpx.get(keys.variables["GATEWAY"], proxy=f"http://127.0.0.1:{keys.listen()}")
    assert logins == [b"me:p@ss-w0rd"]
