"""GitHub, held to its published description: requests must be valid by it, and answers start from its examples."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import pytest

from shiftline.config.integrations import Forge
from shiftline.doctor.integrations import try_forge
from shiftline.errors import Later, ShiftlineError
from shiftline.forge import forges, rest
from shiftline.forge.answers import Answers
from shiftline.forge.kinds import github
from shiftline.forge.rest import Declined
from shiftline.journal.events import FixTraced
from shiftline.merging import pull_requests
from shiftline.merging.forge_checks import checks_of
from shiftline.secrets import NO_SECRETS
from shiftline.watchers import forge_sync
from world import commit, git, independent_test, need, proven, web_server

DESCRIPTION = Path(__file__).parents[2] / ".tools/api.github.com.json"
HEAD = "a" * 40


@cache
def description():
    return json.loads(DESCRIPTION.read_text())


def resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = description()["components"][kind][name]
    return node


class Hub:
    """`answers` gives, for a method and the end of a path's template, a list of status, change and headers."""

    def __init__(self):
        self.answers, self.asked, self.faults = {}, [], []
        self.moved_to, self.charged = "", 0

    def answer(self, method, url, body):
        parts = urlsplit(url)
        if parts.path.startswith("/repos/octocat/Old-Name"):
            moved = url.replace("/repos/octocat/Old-Name", f"{self.moved_to}/repositories/1296269")
            return 301 if method == "GET" else 307, {"message": "Moved Permanently"}, {"Location": moved}
        parts = parts._replace(path=parts.path.replace("/repositories/1296269", "/repos/octocat/Hello-World"))
        matching = [
            name for name in description()["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", name), parts.path)
        ]
        template = min(matching, key=lambda name: name.count("{"))
        operation, short = (
            description()["paths"][template][method.lower()],
            template.removeprefix("/repos/{owner}/{repo}"),
        )
        assert set(dict(parse_qsl(parts.query))) <= {resolved(one)["name"] for one in operation["parameters"]}
        if body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.validate(body, schema)
            assert set(body) <= set(schema["properties"])
        self.asked.append((method, short, body or dict(parse_qsl(parts.query))))
        queue = self.answers.get(f"{method} {short}", [(201 if method == "POST" else 200, None)])
        status, change, *headers = queue.pop(0) if queue[1:] else queue[0]
        # Rate limits are described once, for all operations.
        assert str(status) in operation["responses"] or headers
        if status >= 400:
            return status, change, *headers
        examples = resolved(operation["responses"][str(status)])["content"]["application/json"]["examples"]
        example = resolved(next(iter(examples.values())))["value"]
        example = resolved(example)["value"] if "$ref" in example else example
        return status, change(example) if callable(change) else example if change is None else change, *headers


@pytest.fixture
def hub(monkeypatch):
    need(DESCRIPTION.exists(), "GitHub's description, from `make tools`")
    made = Hub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                status, body, *headers = made.answer(self.command, self.path, json.loads(sent) if sent else None)
            except Exception as fault:
                made.faults.append(fault)
                status, body, headers = 500, {}, []
            etag = f'"{hash(json.dumps(body))}"'
            is_unchanged = status == 200 and self.headers["If-None-Match"] == etag
            made.charged += not is_unchanged
            if self.headers["X-GitHub-Api-Version"] != "2022-11-28":
                made.faults.append("no API version")
            self.send_response(304 if is_unchanged else status)
            self.send_header("ETag", etag)
            for name, value in {"Content-Type": "application/json", **(headers[0] if headers else {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if is_unchanged else json.dumps(body).encode())

        do_GET = do_POST = do_PUT = do_PATCH = respond

    monkeypatch.setenv("FORGE_TOKEN", "made-up-token")
    with web_server(Handler) as made.address:
        made.forge = forges.forge_for(Forge(kind="github", repo="octocat/Hello-World", url=made.address), NO_SECRETS)
        monkeypatch.setattr(rest, "_limited", {})
        yield made
    assert made.faults == []


MERGE, ASYNC = "PUT /pulls/{pull_number}/merge", "PUT /pulls/{pull_number}/merge-async"
RESULT = "GET /pulls/{pull_number}/merge-async/{uuid}"


def test_every_call_is_valid_and_every_example_is_understood(hub):
    forge = hub.forge
    assert forge.offer("shiftline/T-1", "main", "T-1", "Text").number == forge.pull(1347).number
    assert forge.offer("new-topic", "master", "T-1", "Text") and hub.asked[-1][0] == "PATCH"
    assert set(forge.checks(HEAD).values()) == {"passed"} and len(forge.checks(HEAD)) == 3
    assert [remark.id.split()[0] for remark in forge.remarks(1)] == ["comment", "line"]
    assert forge.may_write("octocat") and forge.protection("main")
    forge.close(1)
    assert forge.issue(1347).open
    forge.comment_on_issue(1347, "Started.")
    with pytest.raises(ShiftlineError, match="may not write"):
        forge.examine("main", "squash")


def test_pages_are_followed_by_number_and_pull_requests_are_not_issues(hub):
    def issue(title):
        return lambda example: [example[0], example[0] | {"title": title, "pull_request": None}]

    more = {"Link": '<http://127.0.0.1:1/elsewhere?page=2>; rel="next"'}
    hub.answers["GET /issues"] = [(200, issue("One"), more), (200, issue("Two"))]
    assert [one.title for one in hub.forge.issues("bug")] == ["One", "Two"]
    assert [query["page"] for _, _, query in hub.asked] == ["1", "2"]


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(2**31)}),
        (403, {"Retry-After": "90"}),
        (429, {"Retry-After": "Fri, 31 Dec 9999 23:59:59 GMT"}),
        (429, {"A": "b"}),
    ],
)
def test_a_rate_limit_is_waited_out_without_another_call(hub, status, headers):
    hub.answers["GET /pulls/{pull_number}"] = [(status, {"message": "API rate limit exceeded"}, headers)]
    for _ in range(2):
        with pytest.raises(Later, match="rate limit") as raised:
            hub.forge.pull(1)
    assert len(hub.asked) == 1 and raised.value.until > time.time() + 50
    assert "Retry-After" not in headers or time.time() + 80 < raised.value.until <= time.time() + 86_400


def test_a_forges_cookie_is_not_sent_back_since_another_vault_may_be_calling(monkeypatch):
    cookies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200)
            self.send_header("Set-Cookie", "session=first-client; Path=/")
            self.end_headers()

    monkeypatch.setenv("FORGE_TOKEN", "made-up-token")
    with web_server(Handler) as address:
        for repository in ("/repos/one/shop", "/repos/other/shop"):
            rest.Rest(rest.Api(address, repository, "FORGE_TOKEN"), NO_SECRETS)("GET", "")
    assert cookies == [None, None]


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ({ASYNC: [(202, None)], RESULT: [(200, {"status": "merged", "details": {"sha": "b"}})]}, "b"),
        ({ASYNC: [(202, None)], RESULT: [(200, {"status": "enqueued", "details": {}})]}, None),
        ({ASYNC: [(202, None)], RESULT: [(200, {"status": "failed", "details": {"message": "Review needed"}})]}, 405),
        ({ASYNC: [(409, {"status": "pending", "details": {"message": "Already pending"}})]}, None),
        ({ASYNC: [(404, {})], MERGE: [(200, lambda example: example | {"sha": "c"})]}, "c"),
        ({ASYNC: [(404, {})], MERGE: [(405, {"message": "Not mergeable"})]}, 405),
        ({ASYNC: [(404, {})], MERGE: [(409, {"message": "Head branch was modified"})]}, 409),
    ],
)
def test_only_the_exact_head_is_merged_and_queued_is_not_merged(hub, monkeypatch, answers, outcome):
    monkeypatch.setattr(github, "POLL_SECONDS", 0)
    hub.answers = answers
    try:
        assert hub.forge.merge(1, HEAD, "squash", "T-1", "Ticket: T-1", lambda: None) == outcome
    except Declined as refusal:
        assert refusal.status == outcome
    assert all(body["sha"] == HEAD for method, _, body in hub.asked if method == "PUT")


def pull_is(hub, base="main", **fields):
    hub.answers["GET /pulls/{pull_number}"] = [(200, lambda one: one | {"base": {"ref": base}, **fields})]


@pytest.fixture
def queueing(hub, world):
    world.configure(forge={"kind": "github", "repo": "octocat/Hello-World", "url": hub.address})
    hub.answers[ASYNC] = [(200, {"status": "enqueued", "details": {}})]
    hub.answers["GET /collaborators/{username}/permission"] = [(404, {})]
    pull_is(hub)


def merges(hub):
    return sum(method == "PUT" for method, _, _ in hub.asked)


def test_a_rule_waits_until_every_check_has_begun_been_read_and_passed(hub, world, queueing, monkeypatch):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    assert set(world.build(*proven()).pull.checks.values()) == {"passed"}
    monkeypatch.setattr(forge_sync, "SETTLE_SECONDS", 0)
    runs, twins = (
        "GET /commits/{ref}/check-runs",
        [{"name": "test", "conclusion": one} for one in ("failure", "success")],
    )
    # The last of these has passed when the rule decides, and fails before the merge.
    for answers in (
        [(500, {}, {"A": "b"})],
        [(200, {"check_runs": twins})],
        [(200, None), (200, {"check_runs": twins})],
    ):
        hub.answers[runs] = answers
        world.line.tick()
        assert not merges(hub)
    assert "Not merged by rule: a check" in world.line.inbox()[0].result


def test_a_pull_request_is_merged_only_into_the_base_and_leaves_the_queue_when_rejected(hub, world, queueing):
    request = world.build()
    for base, refusal in (("release", "now leads into release"), ("main", "queued it")):
        pull_is(hub, base)
        with pytest.raises(ShiftlineError, match=refusal):
            world.approve(request.id)
    world.reject(request.id, "No.")
    assert merges(hub) == 1 and hub.asked[-1] == ("PATCH", "/pulls/{pull_number}", {"state": "closed"})


def test_two_threads_open_one_pull_request_and_closing_it_stops_its_rework(hub, world, queueing):
    request, trees = world.build(), world.line._trees()
    world.line.journal.append(request.pull.model_copy(update={"closed": True}))
    hub.asked.clear()
    forge = forges.forge_for(trees.config.forge, NO_SECRETS)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: pull_requests.offer(world.line.journal, trees.mirror, forge, request), range(2)))
    assert [method for method, path, _ in hub.asked if path == "/pulls"].count("POST") == 1

    world.reject(request.id, "No.")
    world.line.pause()
    pull_is(hub, state="closed", merged=False)
    world.line.tick()
    assert world.lane() == "backlog" and "closed during rework" in world.said()


def test_a_queued_merge_leaves_the_ticket_in_review_until_it_lands_or_is_ejected(hub, world, queueing):
    request = world.build()
    assert request.pull.number == 1347 and request.pull.checks
    with pytest.raises(ShiftlineError, match="queued it"):
        world.approve(request.id)
    assert world.lane() == "review" and git(world.product, "rev-list", "--count", "main") == "1"
    history = [{"id": 1, "event": "added_to_merge_queue"}, {"id": 2, "event": "removed_from_merge_queue"}]
    for events, said in ((history[:1], "queued it"), (history, "merge queue removed the pull request")):
        hub.answers["GET /issues/{issue_number}/timeline"] = [(200, events)]
        world.line.tick()
        assert said in world.line.request(request.id).result
    with pytest.raises(ShiftlineError, match="queued it"):
        world.approve(request.id)
    world.line.tick()
    assert "queued it" in world.line.request(request.id).result
    git(world.product, "merge", "--no-ff", "-m", "From the queue", "shiftline/T-1")
    world.line.tick()
    assert world.lane() == "done" and world.line.inbox() == []


# The description leaves out the refusals that any operation can give, so these carry a header as rate limits do.
NOT_FOR_THIS_TOKEN = [(403, {"message": "Resource not accessible by personal access token"}, {"A": "b"})]
NOT_ON_THIS_PLAN = [(403, {"message": "Upgrade to GitHub Pro or make this repository public."}, {"A": "b"})]


def doctor_says(hub, world):
    hub.answers["GET "] = [(200, lambda example: example | {"permissions": {"push": True}})]
    return [(found.state, found.text) for found in try_forge(world.line.config(), world.line.vault.secrets)]


def test_a_token_that_cannot_read_check_runs_hears_comments_and_lets_no_rule_merge(hub, world, queueing, monkeypatch):
    monkeypatch.setattr(forge_sync, "SETTLE_SECONDS", 0)
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    hub.answers["GET /commits/{ref}/check-runs"] = NOT_FOR_THIS_TOKEN
    hub.answers["GET /actions/runs"] = [(200, {"workflow_runs": [{"name": "CI", "conclusion": "success"}]})]
    request = world.build(*proven())
    assert request.pull.checks["CI"] == "passed" and request.state == "open" and not merges(hub)
    assert "cannot read all of the forge's checks" in world.line.merges.left_to_you(request)
    assert world.line.merges.policy()[0].would_merge == []
    assert doctor_says(hub, world)[0][0] == "warning" and "cannot read check runs" in doctor_says(hub, world)[0][1]

    hub.answers["GET /actions/runs"] = hub.answers["GET /commits/{ref}/status"] = NOT_FOR_THIS_TOKEN
    hub.answers["GET /issues/{issue_number}/comments"] = [(200, lambda old: [old[0] | {"id": 2, "body": "Why?"}])]
    del hub.answers["GET /collaborators/{username}/permission"]
    world.line.tick()
    assert [comment.text for comment in world.line.merges.comments(request)] == ["octocat: Why?"]
    assert set(world.line.request(request.id).pull.checks.values()) == {"pending"}


@pytest.fixture
def queued_by_rule(hub, world, queueing, monkeypatch):
    monkeypatch.setattr(forge_sync, "SETTLE_SECONDS", 0)
    for module in (forge_sync, pull_requests):
        monkeypatch.setattr(module, "checks_of", lambda *asked: {"CI": "passed"})
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    world.build(*proven())
    world.line.tick()
    assert merges(hub) == 1


def test_a_suspension_takes_a_rules_change_out_of_the_merge_queue(hub, world, queued_by_rule):
    world.line.journal.append(FixTraced(ticket="T-9", request="R-9", merge="m", rule="all", fix="T-10", by="test"))
    del hub.asked[:]
    world.line.tick()
    world.line.tick()
    (request,) = world.line.inbox()
    assert "Taken out of the merge queue" in request.result and not (request.pull.queued or request.pull.closed)
    assert ("PATCH", "/pulls/{pull_number}", {"state": "closed"}) in hub.asked and not merges(hub)


def test_what_a_rule_put_in_the_merge_queue_counts_as_merged_unread(world, queued_by_rule):
    git(world.product, "merge", "--no-ff", "-m", "From the queue", "shiftline/T-1")
    world.line.tick()
    assert [request.ticket for request in world.line.digest(0).unread] == ["T-1"]
    assert "by the rule `all`" in world.said()


def test_doctor_accepts_a_free_private_repository_and_names_what_a_token_lacks(hub, world, queueing):
    hub.answers["GET /rules/branches/{branch}"] = NOT_ON_THIS_PLAN
    hub.answers["GET /branches/{branch}"] = [(200, {"name": "main", "protected": False})]
    assert doctor_says(hub, world) == [("warning", "main is not protected, so the forge demands nothing of a merge")]
    hub.answers["GET /pulls"] = NOT_FOR_THIS_TOKEN
    with pytest.raises(ShiftlineError, match="cannot read pull requests"):
        doctor_says(hub, world)


def test_a_secondary_rate_limit_is_waited_out_for_a_minute_and_then_longer(hub, monkeypatch):
    headers = {"X-RateLimit-Remaining": "4000", "X-RateLimit-Reset": str(2**31)}
    hub.answers["GET /pulls/{pull_number}"] = [(403, {"message": "You have exceeded a secondary rate limit."}, headers)]
    for now, until in [(1000, 1060), (1030, 1060), (1061, 1181)]:
        monkeypatch.setattr(rest.time, "time", lambda now=now: now)
        with pytest.raises(Later) as raised:
            hub.forge.pull(1)
        assert raised.value.until == until
    assert len(hub.asked) == 2


def test_a_renamed_repository_is_followed_and_its_issues_are_not_taken_again(hub, world, queueing):
    def issue_in(repo):
        changes = {"html_url": f"https://github.com/octocat/{repo}/issues/7", "number": 7, "pull_request": None}
        hub.answers["GET /issues"] = [(200, lambda example: [example[0] | changes])]

    world.configure(forge={"repo": "octocat/Old-Name", "label": "bug"})
    for name in ("Old-Name", "Hello-World"):
        issue_in(name)
        world.line.tick()
    assert len(world.line.tickets()) == 1 and "is now octocat/Hello-World" in doctor_says(hub, world)[0][1]
    forge = forges.forge_for(world.line.config().forge, world.line.vault.secrets)
    forge.offer("new-topic", "master", "T-1", "Text")
    assert hub.asked[-1] == ("PATCH", "/pulls/{pull_number}", {"title": "T-1", "body": "Text"})

    hub.moved_to, calls = hub.address.replace("127.0.0.1", "localhost"), len(hub.asked)
    with pytest.raises(ShiftlineError, match="not given the token"):
        forge.pull(1)
    assert len(hub.asked) == calls


def job(number, conclusion, suite, name="test"):
    return {"id": number, "name": name, "conclusion": conclusion, "check_suite": {"id": suite}}


def workflow(suite, conclusion, name="CI", event="push"):
    ids = {"id": suite, "check_suite_id": suite, "workflow_id": name}
    return {"name": name, "conclusion": conclusion, "event": event, **ids}


def runs_are(hub, jobs=(), workflows=()):
    hub.answers["GET /commits/{ref}/status"] = [(200, {"statuses": []})]
    hub.answers["GET /commits/{ref}/check-runs"] = [(200, {"check_runs": jobs})]
    hub.answers["GET /actions/runs"] = [(200, {"workflow_runs": workflows})]


@pytest.mark.parametrize(
    ("jobs", "workflows", "checks"),
    [
        ([], [workflow(1, "startup_failure")], {"CI": "failed"}),
        (
            [job(1, "success", 1)],
            [workflow(1, "success"), workflow(2, "failure", "Lint")],
            {"test": "passed", "Lint": "failed"},
        ),
        ([job(1, "success", 1)], [workflow(1, None)], {"test": "passed", "CI": "pending"}),
        ([job(2, "success", 2), job(1, "cancelled", 1)], [], {"test": "passed"}),
        ([job(1, "success", 1), job(2, "cancelled", 2)], [], {"test": "failed"}),
        (
            [job(1, "failure", 1), job(2, "success", 2)],
            [workflow(1, "failure"), workflow(2, "success")],
            {"test": "passed"},
        ),
        (
            [job(1, "failure", 1), job(2, "skipped", 2)],
            [workflow(1, "failure"), workflow(2, "skipped")],
            {"test": "failed"},
        ),
        (
            [job(1, "cancelled", 1, "test (matrix)"), job(2, "success", 2)],
            [workflow(1, "cancelled"), workflow(2, "success", event="pull_request")],
            {"test": "passed"},
        ),
        (
            [job(1, "failure", 1), job(2, "success", 2)],
            [workflow(1, "failure"), workflow(2, "success", "Other")],
            {"test": "failed"},
        ),
    ],
)
def test_the_latest_run_of_each_check_counts_and_so_does_a_workflow_without_checks(hub, jobs, workflows, checks):
    runs_are(hub, jobs, workflows)
    assert hub.forge.checks(HEAD) == checks


def test_no_checks_are_a_pass_only_where_the_commit_calls_for_none(hub, world):
    runs_are(hub)
    mirror, path = world.line.merges._trees().mirror, ".github/workflows/ci.yml"
    for text, checks in [
        ("on: {push: {branches: [main]}}\njobs: {deploy: {}}", {}),
        ("on: [pull_request]\njobs: {test: {}}", {"no check has started": "pending"}),
        ("on: [push\njobs:", {path: "failed"}),
    ]:
        commit(world.product, {path: text})
        assert checks_of(hub.forge, mirror, mirror.fetch_base(), "shiftline/T-1") == checks


def test_an_unchanged_pull_request_costs_nothing_of_the_hourly_limit(hub, world, queueing):
    request = world.build()
    asked, charged = len(hub.asked), hub.charged
    world.cli("tick")
    assert len(hub.asked) > asked and hub.charged == charged
    runs_are(hub, [job(1, "failure", 1)])
    world.line.tick()
    assert world.line.request(request.id).pull.checks == {"test": "failed"}


def test_a_page_that_follows_an_unchanged_full_one_is_read(hub, tmp_path):
    client, full = rest.Rest(hub.forge.api(hub.forge.settings), NO_SECRETS, Answers(tmp_path)), list(range(100))
    more = {"Link": '<http://127.0.0.1:1/?page=2>; rel="next"'}
    hub.answers["GET /pulls"] = [(200, full), (200, full, more), (200, full, more), (200, [100])]
    assert [len(list(client.pages("/pulls"))) for _ in range(2)] == [100, 101]


def test_a_refusal_names_its_causes(hub):
    errors = [{"code": "custom", "message": "No commits between main and x"}, {"field": "base", "code": "invalid"}]
    hub.answers["POST /pulls"] = [(422, {"message": "Validation Failed", "errors": errors})]
    with pytest.raises(Declined, match="Validation Failed: No commits between main and x; base is invalid"):
        hub.forge.offer("x", "main", "T-1", "Text")
