"""What spares a start or a login changes no verdict."""

import time

import pytest

from shiftline.browser import sides
from shiftline.browser.comparing import Comparison
from shiftline.browser.visiting import built_tree, serving
from shiftline.checks import selection
from shiftline.config.pages import parse_page
from shiftline.journal.results import independent_tests
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.check import Checked
from shiftline.repo.change import Change
from world import SUBMIT, commit, put

# A session is good for five requests. Anyone may see the home page.
SERVER = """
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
STARTED, USES = uuid.uuid4(), {}
class Page(BaseHTTPRequestHandler):
    def do_POST(self):
        USES[key := str(len(USES))] = 5
        self.send_response(200)
        self.send_header("Set-Cookie", key + "=in")
        self.end_headers()
    def do_GET(self):
        key = self.headers.get("Cookie", "").partition("=")[0]
        if is_in := USES.get(key, 0) > 0:
            USES[key] -= self.path != "/favicon.ico"
        self.send_response(403 if self.path == "/account" and not is_in else 200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        text = {"/news": "Old news", "/about": STARTED}.get(self.path, f"Session {key}" if is_in else "Stranger")
        self.wfile.write(f"<!doctype html><p>{text}".encode())
ThreadingHTTPServer(("127.0.0.1", 8123), Page).serve_forever()
"""


@pytest.fixture
def site(world, browser):
    commit(world.product, {"serve.py": SERVER})
    settings = {"start": "python3 serve.py", "url": "http://127.0.0.1:8123", "login": ["post /login with a=1"]}
    world.configure(browser=settings)
    return world


def test_a_login_is_shared_only_while_the_server_honours_it(site):
    trees = site.line._trees()
    base = trees.mirror.fetch_base()
    pages = [parse_page(f"{path}; log in") for path in ("/account", "/", "/")]
    with built_tree(trees, base, base, lambda: False) as tree, serving(trees, tree) as product:
        loads = product.open(pages, time.time(), shares_login=True)
    assert [load.tree for load in loads] == [[f"- paragraph: Session {number}"] for number in (0, 0, 1)]


def test_a_kept_page_spares_the_base_a_start_and_one_that_has_aged_shows_no_change(site, monkeypatch):
    trees = site.line._trees()
    base = trees.mirror.fetch_base()
    head = commit(site.product, {"serve.py": SERVER.replace("Old", "New")})
    rework = commit(site.product, {"other.txt": "More"})
    trees.mirror.fetch_base()
    started = []
    monkeypatch.setattr(sides, "built_tree", lambda *given: started.append(given[1]) or built_tree(*given))

    def compared(change, path):
        started.clear()
        with sides.sides_of(trees, Change(base, change), base) as both:
            (page,) = Comparison(both, lambda picture: "kept").carry_out([parse_page(path)]).pages
        return page

    first = compared(head, "/news")
    assert first.state == "changed" and sorted(started) == sorted([base, base, head])
    assert compared(rework, "/news") == first and started == [rework]

    # This page is steady within a start, so only another start shows that the kept load is no longer the base's.
    with sides.sides_of(trees, Change(base, head), base) as both:
        both.base.load_once([about := parse_page("/about")])
        both.kept.keep_load(about, both.base.loads[about][0], [])
    page = compared(rework, "/about")
    assert (page.state, page.varies) == ("same", True)


def test_pages_are_compared_beside_a_slow_suite_and_dropped_if_it_fails(site, model, monkeypatch):
    monkeypatch.setattr(selection, "WORTH_NARROWING_SECONDS", 0)
    site.configure(checks={"tests": "! grep -q Broken serve.py"}, browser={"pages": ["/news"]})
    site.configure(evidence={"parallel": 2, "seconds": 0})
    versions = iter(("Broken", "New"))
    model.developer = lambda asked: SUBMIT if asked.turn else put("serve.py", SERVER.replace("Old", next(versions)))
    site.line.add("Renew the news", lane="ready")
    site.line.tick()
    results = [entry.event for entry in site.line.journal.entries([Checked, Browsed, independent_tests.Tested])]
    assert [type(result).__name__ for result in results] == ["Checked", "Checked", "Browsed", "Tested"]
    assert [page.state for page in results[2].browsing.pages][:1] == ["changed"]
