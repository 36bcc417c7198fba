"""A product with a login, built assets and templates that it reads at its start, in a real Chromium."""

import re

import psutil
import pytest

from runs import checkout, finish, new_run
from shiftline.demo.server import Said, call
from shiftline.evidence.summary import not_verified
from world import SUBMIT, commit, independent_test, put

SERVER = """
import pathlib, re, uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
TEMPLATES = {file.stem: file.read_text() for file in pathlib.Path("templates").iterdir()}
print("start", uuid.uuid4().hex, "build", open("built/id").read(), "left", pathlib.Path("left").exists())
pathlib.Path("left").touch()
class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.strip("/") or "home"
        is_in = "user=ada" in self.headers.get("Cookie", "") or name == "login"
        self.send_response(200 if is_in else 302)
        self.send_header("Location", "/login")
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        page = re.sub(r"(?s){% for .*?{% endfor %}", "", TEMPLATES.get(name, ""))
        self.wfile.write((page + open("built/footer").read()).encode())
HTTPServer(("127.0.0.1", 8123), Site).serve_forever()
"""
ORDERS = "<h1>Orders</h1>\n{% for order in orders %}\n<p>An order</p>\n{% endfor %}\n"
FILES = {
    ".gitignore": "built\n",
    "serve_shop.py": SERVER,
    "footer.txt": "Old footer",
    "templates/home.html": "<a href=/orders>Orders</a> <a href=/about>About</a>\n",
    "templates/login.html": """<input placeholder=User onchange="document.cookie = 'user=' + value">\n""",
    "templates/orders.html": ORDERS,
    "templates/about.html": "<h1>About</h1>\n",
}
BUILD = "mkdir -p built && cp footer.txt built/footer && printf %s $(date +%s%N) >built/id"


@pytest.fixture
def shop(world, browser):
    commit(world.product, FILES)
    settings = {"start": f"python3 serve_shop.py {world.product}", "url": "http://127.0.0.1:8123", "pages": []}
    login = ["open /login", 'fill "User" with "ada"', "press Tab"]
    world.configure(browser={**settings, "login": login}, product={"generate": BUILD})
    return world


def test_a_page_that_nobody_named_is_opened_and_lines_that_never_rendered_stop_a_rule(shop):
    shop.configure(auto_merge=[{"name": "all", "paths": ["**"], "visible": True}])
    shop.model.tester = independent_test("grep -q Purchases templates/orders.html")
    edit = put("templates/orders.html", ORDERS.replace("Orders", "Purchases").replace("An order", "A purchase"))
    test = put("tests/test_orders.sh", "grep -q Purchases templates/orders.html\n")
    request = shop.build(Said([*edit.calls, *test.calls]), SUBMIT)

    (page,) = request.merge.evidence.browsing.pages
    assert (page.title, page.found, page.state) == ("/orders; log in", True, "changed")
    gap = ("templates/orders.html:3", "never rendered on the pages that were opened")
    assert gap in not_verified(request.merge.evidence) and gap[0] in shop.view("show", request.id)
    assert gap[0] in shop.model.to("reviewer")[0].goal
    assert shop.line.merges.left_to_you(request).endswith("a changed template was not seen to render")


def test_the_product_stays_up_between_looks_until_an_edit_and_each_tree_is_built_once(shop):
    look = call("look", page="/login")
    shop.model.developer = [
        *(look, call("run", command="ls"), call("look", page="/about; log in")),
        *(call("run", command="printf 'New footer' >footer.txt"), look),
        *(put("footer.txt", "Old footer"), look, SUBMIT),
    ]
    with checkout(shop) as tree:
        finish(new_run(shop, ("write", "run", "look"), tree))
        assert servers(shop)
        tree.close()
    assert not servers(shop)

    first, listing, second, _, edited, _, undone = shop.model.results()
    assert "left" not in listing
    assert "stayed up" in second and "GET /about" in second and "build" not in second
    assert "New footer" in edited and "Old footer" in undone and "stayed up" not in edited + undone
    found = (re.search(r"start (\w+) build (\w+) left False", text).groups() for text in (first, edited, undone))
    starts, builds = zip(*found, strict=True)
    assert len(set(starts)) == 3 and builds[0] == builds[2] != builds[1]


def servers(shop):
    """The product's processes that are still running."""
    lines = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return [line for line in lines if line[1:] == ["serve_shop.py", str(shop.product)]]
