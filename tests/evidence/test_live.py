from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.journal.events import Sighted
from shiftline.live.sightings import Awaited, address_for, await_page
from world import SUBMIT, commit, git, until, web_server, write

TOKEN = "staging-7c1e5a90d2b4"
# Each pushed branch is built into a folder of its own, a moment later. A page with BROKEN in it does not build.
DEPLOY = """#!/bin/sh
while read old new ref; do
  site={root}/$(echo ${{ref#refs/heads/}} | tr A-Z/ a-z-)
  test -e $site.frozen || git show $new:index.html | grep -q BROKEN && continue
  (sleep 0.4; mkdir -p $site; git archive $new | tar -xC $site; echo $new > $site/version) >/dev/null 2>&1 &
done
"""


def page(text):
    return call("write", path="index.html", content=f"<h1>{text}</h1>\n")


@pytest.fixture
def site(world):
    """A static site that a push deploys to a web server on loopback."""
    root = world.folder / "www"
    commit(world.product, {"index.html": "<h1>Marks</h1>\n"})
    world.use_bare_product()
    write(world.bare, {"hooks/post-receive": DEPLOY.format(root=root)})
    write(root, {"main/version": git(world.product, "rev-parse", "HEAD")})
    git(world.bare, "config", "core.hooksPath", "hooks")
    (world.bare / "hooks/post-receive").chmod(0o755)

    class Site(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=root)

    with web_server(Site) as address:
        world.configure(
            live={"preview": f"{address}/{{slug}}/version", "production": f"{address}/main/version", "seconds": 3}
        )
        yield address


def test_a_change_is_seen_on_its_preview_before_review_and_in_production_after_the_merge(world, site):
    request = world.build(page("Term marks"), SUBMIT)
    (seen,) = request.merge.evidence.live
    assert seen.text == f"{site}/shiftline-t-1/version shows {request.asks.commit[:7]}"
    assert "Preview" in world.view("show", request.id)
    world.line.approve(request.id)
    until(lambda: "is live" in world.said())
    assert (world.folder / "www/main/index.html").read_text() == "<h1>Term marks</h1>\n"
    assert world.line.inbox() == []


def test_a_preview_that_does_not_show_the_tickets_text_is_rework(world, site):
    world.configure(live={"preview": f"{site}/{{slug}}"})
    world.model.developer = lambda asked: [page("Q&amp;A" if "<sent_back>" in asked.goal else "BROKEN"), SUBMIT]
    world.line.add("Add questions", lane="ready")
    world.edit("T-1", "lane:", "expect: Q&A\nlane:")
    world.line.tick()
    assert "HTTP 404" in world.model.to("developer")[-1].goal
    assert world.line.request("R-1").merge.evidence.live[0].text.endswith('shows "Q&A"')


def test_a_merge_that_production_does_not_show_becomes_a_request_to_revert(world, site):
    (world.folder / "www/main.frozen").touch()
    world.line.approve(world.build(page("Term marks"), SUBMIT).id)
    (request,) = until(world.line.inbox)
    world.line.tick()
    assert request.asks.title.startswith("Revert T-1?")
    assert "-<h1>Term marks</h1>" in world.line.diff(request)
    assert "Term marks" in git(world.bare, "show", "main:index.html")
    git(world.product, "pull", "-q", "origin", "main")
    commit(world.product, {"later.html": "later"})
    git(world.product, "push", "-q", "origin", "main")
    assert world.line.approve(request.id).startswith("Reverted T-1")
    assert (git(world.bare, "show", "main:index.html"), git(world.bare, "show", "main:later.html")) == (
        "<h1>Marks</h1>",
        "later",
    )
    assert (world.lane(), world.line.inbox()) == ("backlog", [])


def test_production_may_show_a_later_commit_and_the_watch_survives_a_stop(world, site):
    world.configure(live={"seconds": 60})
    (world.folder / "www/main.frozen").touch()
    first, second = world.build(page("Term marks"), SUBMIT), world.build(call("write", path="b", content=""), SUBMIT)
    with world.running():
        world.line.approve(first.id)
    (world.folder / "www/main.frozen").unlink()
    world.line.approve(second.id)
    world.line.tick()
    assert (world.said().count("is live"), world.line.inbox()) == (2, [])


def test_staging_has_the_network_and_only_its_own_secrets_and_a_failure_is_rework(world, sandboxed):
    uploads = []

    class Staging(BaseHTTPRequestHandler):
        def do_POST(self):
            uploads.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    world.keys(UPLOAD=TOKEN, OTHER_TOKEN="other-0123456789abcdef")
    with web_server(Staging) as address:
        upload = f"python3 -c \"import sys, urllib.request as u; u.urlopen('{address}', sys.stdin.buffer.read())\""
        commit(world.product, {"stage.sh": f"env | {upload}; echo using $UPLOAD; ! grep BROKEN index.html"})
        world.configure(live={"staging": "sh stage.sh", "secrets": ["UPLOAD"]})
        world.model.developer = lambda asked: [page("Fine" if "<sent_back>" in asked.goal else "BROKEN"), SUBMIT]
        request = world.build()
        assert "using [secret]" in world.model.to("developer")[-1].goal
        assert f"UPLOAD={TOKEN}" in uploads[1]
        assert f"SHIFTLINE_COMMIT={request.asks.commit}" in uploads[1]
        assert "OTHER_TOKEN" not in uploads[1]
        request = world.build(page("Fine"), call("edit", path="stage.sh", old="echo", new="echo mine"), SUBMIT)
    assert len(uploads) == 2
    assert "changes stage.sh" in request.merge.evidence.live[0].text
    assert "checks-changed" in request.asks.flags


def test_no_agent_gets_the_operators_commits_when_staging_fails_on_them(world):
    world.configure(live={"staging": "! grep BROKEN *.html"})
    world.build(page("Fine"), SUBMIT)
    git(world.product, "checkout", "-q", "shiftline/T-1")
    theirs = commit(world.product, {"index.html": "BROKEN\n"})
    git(world.product, "checkout", "-q", "main")
    world.line.tick()
    assert [run.agent for run in world.line.runs()].count("developer") == 1
    (request,) = world.line.inbox()
    assert request.asks.commit == theirs
    assert "staging failed" in world.view("show", request.id)


def test_a_missing_staging_secret_is_the_operators_to_mend(world):
    world.configure(live={"staging": "true", "secrets": ["UPLOAD"]})
    assert world.build().asks.title == "Staging needs $UPLOAD, which is not set."
    assert (len(world.model.to("developer")), world.events(Sighted)) == (2, [])


def test_a_redirect_to_another_site_is_not_followed():
    visited = []

    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            visited.append(self.path)

    with web_server(Elsewhere) as elsewhere:

        class Redirects(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(302)
                self.send_header("Location", elsewhere)
                self.end_headers()

        with web_server(Redirects) as address:
            seen = await_page("preview", address, Awaited(lambda: ["a" * 40], ""), 0.1, lambda: None)
    assert (seen.passed, visited) == (False, [])
    assert "not followed" in seen.detail


def test_addresses_come_from_the_config_alone(world):
    assert address_for("https://{branch}.example.com/{branch}?c={commit}", "T-12", "abc") == (
        "https://shiftline-t-12.example.com/shiftline/T-12?c=abc"
    )
    world.configure(live={"preview": "https://{title}.example.com"})
    with pytest.raises(ShiftlineError, match="unknown placeholder"):
        world.line.config()


def test_a_request_to_revert_is_withdrawn_when_production_catches_up(world, site):
    world.configure(live={"seconds": 0.1, "preview": None})
    (world.folder / "www/main.frozen").touch()
    world.line.approve(world.build(page("Term marks"), SUBMIT).id)
    until(world.line.inbox)
    write(world.folder, {"www/main/version": git(world.bare, "rev-parse", "main")})
    world.line.tick()
    assert (world.line.inbox(), "is live after all" in world.said()) == ([], True)


def test_a_ticket_that_waits_for_its_preview_says_so_and_can_be_stopped(world, site):
    world.configure(live={"seconds": 60})
    world.model.developer = [page("BROKEN"), SUBMIT]
    world.line.add("Break it", lane="ready")
    with world.ticking():
        until(lambda: "preview" in world.why())
        world.line.stop_run("T-1")
    assert world.lane() == "backlog"
