"""Changes opened in a real Chromium, inside the sandbox."""

import os
import shutil
import time
from io import BytesIO

import pytest
from PIL import Image

from shiftline import Line
from shiftline.browser.affected import find_affected
from shiftline.browser.comparing import Comparison
from shiftline.browser.sides import sides_of
from shiftline.browser.templates import MarkedTemplates
from shiftline.browser.visiting import serving, visit
from shiftline.config.pages import parse_page
from shiftline.demo.server import call
from shiftline.evidence.summary import not_verified, verified
from shiftline.journal.events import SentBack
from shiftline.journal.pages import Browsing
from shiftline.journal.results.browse import Browsed
from shiftline.repo.change import Change
from shiftline.trees.clean import clean_tree
from world import PASS, SUBMIT, commit, git, need, put, spec

SERVER = {"start": "python3 -m http.server 8123 --bind 127.0.0.1", "url": "http://127.0.0.1:8123"}
HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
SITE = {
    "index.html": '<link rel="stylesheet" href="site.css"><h1>Marks</h1><script src="app.js"></script>\n',
    "about.html": "<h1>About</h1><script>console.error('an old complaint')</script>\n",
    "site.css": "h1 { color: black }\n",
    "app.js": "\n",
}
# This login page has no password field.
REDIRECTS_TO_SIGN_IN = {
    "orders.html": "<script>location = '/sign-in.html'</script>",
    "sign-in.html": "<input placeholder=Email>",
}
# The server's clock and random numbers, and the page's own, with an animation and a counter.
RESTLESS = """
import random, time
from http.server import BaseHTTPRequestHandler, HTTPServer
STARTED = time.time()
class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f\"\"\"<!doctype html><h1>Marks</h1><p>Served at {time.time():.3f}<p>Up since {STARTED:.0f}
        <p>Visitor {random.random()}<p id=now><p id=luck><p id=count><h2>Term</h2>
        <style>h1 {{ animation: 1s infinite turn }} @keyframes turn {{ to {{ rotate: 1turn }} }}</style>
        <script>let n = 0; setInterval(() => {{ now.textContent = new Date(); count.textContent = n++ }}, 70)
        luck.textContent = Math.random() + crypto.randomUUID()</script>\"\"\".encode())
HTTPServer(("127.0.0.1", 8123), Page).serve_forever()
""".replace('\\"', '"')

ONE_TIME_SECRET = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
SECRETS = ["The secret"]
FORM = "<form action=/reveal><textarea name=word></textarea><button>Reveal</button></form><a href=/crash>Crash</a>"
class Page(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_json = self.headers["Content-Type"] == "application/json"
        self.send_response(200 if is_json and body == b'{"user": "ada"}' else 401)
        self.send_header("Set-Cookie", "user=ada")
        self.end_headers()
    def do_GET(self):
        status, text = {"/": (200, FORM), "/crash": (500, "data-shiftline-1")}.get(self.path, (404, "No such secret"))
        if self.path == "/me":
            status, text = (200, "Ada") if "user=ada" in self.headers.get("Cookie", "") else (401, "Who?")
        if self.path.startswith("/reveal") and SECRETS:
            status, text = 200, SECRETS.pop()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(f"<!doctype html>{text}".encode())
ThreadingHTTPServer(("127.0.0.1", 8123), Page).serve_forever()
"""


@pytest.fixture
def site(world, browser):
    commit(world.product, SITE)
    world.configure(browser={**SERVER, "pages": ["/"]})
    return world


def compare(world, files, *pages):
    base = git(world.product, "rev-parse", "HEAD")
    head = commit(world.product, files)
    trees = world.line._trees()
    trees.mirror.fetch_base()
    with sides_of(trees, Change(base, head), base) as sides:
        return Comparison(sides, lambda picture: "kept").carry_out(list(map(parse_page, pages)))


def seen(world, *pages):
    """What the browser sees in one load of each page on the base."""
    trees = world.line._trees()
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        return [load.seen for load in visit(trees, tree, list(map(parse_page, pages)), time.time())]


def test_a_change_that_crashes_an_untested_page_is_sent_back_and_fixed(site):
    def developer(asked):
        fixed = "<sent_back>" in asked.goal
        script = "const marks = []" if fixed else "setTimeout(() => marks.sort(), 50)"
        return [put("index.html", f"{SITE['index.html']}<script>{script}</script>\n"), SUBMIT]

    site.model.developer = developer
    site.configure(browser={"pages": ["/", "/about.html"]})
    request = site.build()

    assert [back.headline for back in site.events(SentBack)] == ["/ has a new error in the browser"]
    assert "marks is not defined" in site.model.to("developer")[-1].goal
    assert "/: unchanged" in site.model.to("reviewer")[0].goal
    assert [(page.state, page.errors) for page in request.merge.evidence.browsing.pages] == [("same", [])] * 2
    assert "/, /about.html: unchanged, no new errors" in site.view("show", request.id)


def test_a_change_of_style_has_pictures_that_are_escaped_backed_up_and_cleared(site, tmp_path):
    rule = {"name": "all", "paths": ["**"], "kinds": ["style"]}
    site.configure(auto_merge=[rule])
    changes = put("site.css", "h1 { color: red }\n")
    request = site.build(changes, call("submit_work", summary=HOSTILE), title=HOSTILE)

    page, narrow = request.merge.evidence.browsing.pages
    assert (narrow.place, narrow.state) == ("/ on a phone", "changed")
    assert (page.state, page.tree_diff) == ("changed", []) and 0 < page.pixels < 0.01
    before, after = (
        Image.open(BytesIO(site.line.merges.picture(name))) for name in list(vars(page.pictures).values())[:2]
    )
    assert (255, 0, 0) in dict(map(reversed, after.getcolors())) and (255, 0, 0) not in dict(
        map(reversed, before.getcolors())
    )
    assert site.line.merges.left_to_you(request).endswith("a change of style needs `visible`")

    site.cli("show", request.id, "--html", tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    assert html.count('src="data:image/png;base64,') == 6 and "color: red" in html
    assert "<script" not in html and "<img src=x" not in html and "&lt;script&gt;" in html

    site.line.backup(tmp_path / "backup.tar.gz")
    assert Line.from_backup(tmp_path / "backup.tar.gz", tmp_path / "restored").merges.picture(page.pictures.after)

    for file in site.line.vault.artifacts.files():
        os.utime(file, (0, 0))
    for is_kept, rules in ((True, [rule]), (False, [rule | {"visible": True}]), (False, [])):
        site.configure(auto_merge=rules)
        (site.vault / ".shiftline/tidied").unlink()
        site.line.tick()
        assert not (is_kept and not site.line.merges.picture(page.pictures.after))
    assert site.lane() == "done" and site.line.merges.picture(page.pictures.after) is None


def test_a_spec_logs_in_and_takes_steps_on_a_phone_and_the_developer_looks(site):
    form = """<meta name=viewport content="width=device-width"><label>Name <input id=who></label><p id=said></p>
    <button onclick="setTimeout(() =>
    said.textContent = `${localStorage.user} saved ${who.value} at ${innerWidth}`, 900)">Save</button>"""
    commit(site.product, {"login.html": "<input placeholder=User onchange='localStorage.user = this.value'>"})
    login = ["open /login.html", 'fill "User" with "ada"', "press Tab"]
    site.configure(browser={"pages": [], "login": login}, models={"default": {"vision": True}})
    page = '/form.html on a phone; log in; fill "Name" with "Bo"; click "Save"; expect "ada saved Bo at 390"'
    ((_, arguments),) = spec("test -f form.html", ["form.html"]).calls
    site.model.planner = [
        call("submit_spec", **arguments, pages=["form"]),
        call("submit_spec", **arguments, pages=[page]),
    ]
    site.model.developer = [put("form.html", form), call("look", page=page), SUBMIT]
    site.model.reviewer = [call("look", page="/about.html"), PASS]
    site.line.add("A form")
    site.line.tick()

    assert "Start with its path" in site.model.results("planner")[0]
    assert site.line.ticket("T-1").pages == [page]
    assert "No errors." in site.model.results()[1] and "paragraph: ada saved Bo at 390" in site.model.results()[1]
    assert site.model.to("developer")[-1].messages[-1]["content"][1]["image_url"]["url"].startswith("data:image/png")
    assert "console error: an old complaint" in site.model.results("reviewer")[0]
    evidence = site.line.inbox()[0].merge.evidence
    assert (page, "in the browser, fails before, passes after") in verified(evidence)


def test_a_step_that_cannot_be_taken_goes_back_once_and_is_then_flagged(site):
    site.configure(browser={"pages": []})
    request = site.build(body='## Pages\n- `/; click "Export"`\n- the start page')
    assert [back.headline for back in site.events(SentBack)] == ["a step on / failed in the browser"]
    assert "page-failed" in request.asks.flags
    assert any("is not a page" in text for text, _ in not_verified(request.merge.evidence))


def test_clocks_animations_and_random_content_are_no_difference_and_hide_no_other(site):
    commit(site.product, {"serve.py": RESTLESS})
    site.configure(browser={"start": "python3 serve.py"})
    renamed = RESTLESS.replace("Term", "{'Year' if self.path == '/year' else 'Term'}")
    same, changed = compare(site, {"serve.py": renamed}, "/", "/year").pages
    assert (same.state, same.varies, same.pixels) == ("same", True, 0)
    assert [line for line in changed.tree_diff if line[0] in "+-"] == [
        '- heading "Term" [level=2]',
        '+ heading "Year" [level=2]',
    ]
    assert changed.pixels > 0


def test_each_kind_of_error_fails_but_a_missing_network_does_not(site):
    commit(site.product, {"cdn.html": "<p>Chart", "hung.html": "<p>Waiting"})
    # The server never answers for a pipe, so the script that asks for it hangs without using the processor.
    site.configure(browser={"seconds": 8, "start": f"mkfifo pipe && {SERVER['start']}"})
    files = {
        "app.js": "console.error('bad', 7); fetch('/gone.json'); throw new Error('broken')",
        "cdn.html": "<p>Chart<script src='https://cdn.invalid/chart.js'></script><script>Chart.draw()</script>",
        "hung.html": "<script>const r = new XMLHttpRequest(); r.open('GET', '/pipe', false); r.send()</script>",
    }
    index, cdn, hung = compare(site, files, "/", "/cdn.html", "/hung.html; press Tab").pages
    assert sorted(index.errors) == [
        "console error: bad 7",
        "failed request: GET /gone.json answered 404",
        "page error: Error: broken (at /app.js:1)",
    ]
    assert cdn.errors == [] and cdn.in_doubt and "nothing was loaded from cdn.invalid" in " ".join(cdn.gaps)
    assert hung.errors == ["page error: it did not finish loading in 8 s"]


def test_a_product_that_does_not_start_and_a_missing_browser_are_never_a_pass(site):
    site.configure(browser={"start": f"test ! -f T-1.txt && {SERVER['start']}"}, budget={"attempts": 1})
    assert "the product does not start with the change" in site.build().asks.title

    site.configure(browser={"start": "echo no such module; exit 3"})
    assert [step.state for step in site.line.doctor("browser") if "no such module" in step.detail] == ["failed"]
    request = site.build()
    assert "not-opened" in request.asks.flags
    assert "ended with exit 3" in " ".join(site.view("show", request.id).split())

    site.configure(browser={"chromium": "/nowhere/chromium"})
    request = site.build()
    assert "not-opened" in request.asks.flags and "no Chromium at /nowhere" in request.merge.evidence.browsing.problem


def test_pages_that_a_script_or_a_style_affects_are_found_and_others_are_not(site, monkeypatch):
    files = {
        "index.html": "".join(f"<a href=/{name}.html>{name}</a>" for name in ("styled", "scripted", "plain", "late")),
        "styled.html": '<link rel="stylesheet" href="site.css"><h1>Styled</h1>',
        "scripted.html": '<h1>Scripted</h1><script src="app.js"></script>',
        "plain.html": "<h1>Plain</h1>",
        "late.html": '<button onclick="import(`/late.js`)">Later</button>',
    }
    base = commit(site.product, files)
    head = commit(site.product, {"site.css": "h1 { color: red }", "app.js": "gone()", "late.js": "gone()"})
    trees = site.line._trees()
    trees.mirror.fetch_base()
    change, named = Change(base, head), [parse_page("/")]
    with sides_of(trees, change, base) as sides:
        found = find_affected(sides, MarkedTemplates(), named)
    comparison = Comparison(sides, lambda picture: "kept")
    assert ([page.path for page in found.suspects], found.searched) == (["/scripted.html", "/styled.html"], 4)
    card = Browsed(ticket="T-1", commit=head, browsing=found.added_to(Browsing(), []))
    assert "loaded 4 linked pages, and pressed no button" in str(list(card.rows())) and not list(card.gaps())

    # The search has loaded the named page on both sides. Only a comparison of other pages needs a browser again.
    monkeypatch.setattr("shiftline.browser.finding._NAMES", ())
    assert "no Chromium" in comparison.carry_out([*named, *found.suspects]).problem
    assert [page.state for page in comparison.carry_out(named).pages] == ["same"]


def test_pages_that_vary_by_themselves_do_not_crowd_out_one_that_changed(site, monkeypatch):
    monkeypatch.setattr("shiftline.browser.affected.MOST_FOUND", 1)
    links = "<a href=/clock>Clock</a><a href=/news>News</a>"
    pages = f'"/": (200, "{links}"), "/clock": (200, __import__("time").time()), "/news": (200, "Old")'
    server = ONE_TIME_SECRET.replace('"/": (200, FORM)', pages)
    base = commit(site.product, {"serve.py": server})
    head = commit(site.product, {"serve.py": server.replace("Old", "New")})
    site.configure(browser={"start": "python3 serve.py"})
    trees = site.line._trees()
    trees.mirror.fetch_base()
    with sides_of(trees, Change(base, head), base) as sides:
        found = find_affected(sides, MarkedTemplates(), [])
    assert ([page.path for page in found.suspects], found.left_out) == (["/news"], 1)


def test_a_page_with_steps_has_its_own_data_and_one_may_be_meant_to_answer_404(site):
    commit(site.product, {"serve.py": ONE_TIME_SECRET})
    reveal = '/; fill "word" with "a"; click Reveal; expect "The secret"'
    pages = [reveal, f"{reveal}; expect secret", '/gone; expect "No such secret"', "/; fill Name with Ada"]
    site.configure(browser={"start": "python3 serve.py", "pages": pages})
    found = [(step.state, step.text) for step in site.line.doctor("browser") if step.name == "browser"]
    assert [state for state, _ in found] == ["ok", "ok", "ok", "failed"]
    assert "answers 404" in found[2][1] and found[3][1].endswith('Its fields are "word"')


@pytest.mark.parametrize("program", ["chromium", "chromium-headless-shell"])
def test_a_page_of_json_or_plain_text_has_that_text_in_either_browser(site, program):
    need(shutil.which(program), program)
    site.configure(browser={"chromium": shutil.which(program)})
    base = commit(site.product, {"marks.json": '{"ada": 7}', "marks.txt": "Ada has 7"})
    trees = site.line._trees()
    trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        data, plain = visit(trees, tree, [parse_page("/marks.json"), parse_page("/marks.txt")], time.time())
    assert data.picture and plain.picture
    assert "ada" in "".join(data.tree) and plain.tree == ["- text: Ada has 7"]


def test_text_that_is_moved_off_the_page_meets_no_expectation(site):
    commit(site.product, {"index.html": '<p>Shown</p><p style="position: absolute; left: -9999px">Hidden</p>'})
    (page,) = seen(site, "/; expect Shown; expect Hidden")
    assert "Hidden" in page.failed_step and "not on the page" in page.failed_step


def test_an_api_is_logged_in_to_with_a_post(site):
    commit(site.product, {"serve.py": ONE_TIME_SECRET})
    site.configure(browser={"start": "python3 serve.py", "login": ['post /login with {"user": "ada"}']})
    inside, refused = seen(site, "/me; log in; expect Ada", "/; post /login with user=bob")
    assert (inside.status, inside.errors, inside.failed_step) == (200, [], "")
    assert "it answered 401" in refused.failed_step


def test_a_server_s_error_page_after_a_click_shows_no_mark_and_a_look_hides_nothing(site):
    commit(site.product, {"serve.py": ONE_TIME_SECRET})
    site.configure(browser={"start": "python3 serve.py", "hide": ["button"]})
    trees = site.line._trees()
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree, serving(trees, tree) as product:
        crashed, hidden = product.open([parse_page("/; click Crash"), parse_page("/")], time.time())
        (whole,) = product.open([parse_page("/")], time.time(), hides=False)
    assert "data-shiftline-1" in crashed.seen.tree and crashed.seen.marks == []
    assert "Reveal" in whole.seen.tree and "Reveal" not in hidden.seen.tree


def test_doctor_opens_each_page(site):
    site.configure(browser={"pages": ["/", "/about.html", "/gone", "/orders.html"]})
    commit(site.product, REDIRECTS_TO_SIGN_IN)
    found = [(step.state, step.text) for step in site.line.doctor("browser") if step.name == "browser"]
    assert [state for state, _ in found] == ["ok", "warning", "failed", "failed"]
    assert found[0][1] == "/ loads with no errors" and "it redirects to the login at /sign-in.html" in found[3][1]


def test_a_page_that_is_still_loading_is_waited_for_and_is_never_called_unchanged(site):
    site.configure(browser={"seconds": 18})
    late = "<p id=text>Loading...</p><script>setTimeout(() => (text.textContent = '{}'), 3000)</script>\n"
    commit(site.product, {"late.html": late.format("Before"), "stuck.html": "<h1>Marks</h1><p>Please wait\n"})
    page, stuck = compare(site, {"late.html": late.format("After")}, "/late.html", "/stuck.html").pages
    assert page.state == "changed" and "After" in "".join(page.tree_diff) and not page.gaps
    assert stuck.state == "not compared" and "sign of loading" in stuck.gaps[0]


GUARDED = """
from http.server import SimpleHTTPRequestHandler, HTTPServer
class Site(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/about.html" or "user=ada" in self.headers.get("Cookie", ""):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", "/login.html?next=/about.html")
        self.end_headers()
HTTPServer(("127.0.0.1", 8123), Site).serve_forever()
"""
LOGIN = """<input type=password placeholder=Password onchange="if (value == 'right') document.cookie = 'user=ada'">"""


def test_a_wrong_password_and_a_redirect_to_the_login_are_failures(site):
    commit(site.product, {"serve.py": GUARDED, "login.html": LOGIN, "about.html": "<h1>About</h1>"})

    def use_password(password):
        login = ["open /login.html", f'fill "Password" with "{password}"', "press Tab"]
        site.configure(browser={"start": "python3 serve.py", "login": login, "pages": ["/; log in"]})

    use_password("right")
    inside, outside, login_page = seen(site, "/about.html; log in", "/about.html", "/login.html")
    assert [(page.status, page.failed_step, page.errors) for page in (inside, login_page)] == [(200, "", [])] * 2
    assert "it redirects to the login at /login.html" in outside.failed_step
    use_password("wrong")
    request = site.build()
    assert "the login form is still there" in request.merge.evidence.browsing.pages[0].failed_step
    assert "page-failed" in request.asks.flags and site.events(SentBack) == []


def test_pages_are_opened_on_what_lands_with_those_of_the_changes_merged_since(site):
    commit(site.product, {"app.js": "function total() {}\n"})
    site.configure(browser={"pages": []})
    renamed = site.build(put("app.js", "function sum() {}\n"), SUBMIT)
    page = "<h1>Cart</h1><script src=app.js></script><script>total()</script>"
    calling = site.build(put("cart.html", page), SUBMIT, body="## Pages\n- /cart.html")
    assert site.settle(calling.id).outcome == "done"
    assert "check `pages` failed" in site.settle(renamed.id).result
    assert "total is not defined" in site.events(SentBack)[-1].detail
    assert "total" in git(site.product, "show", "main:app.js")


RENEWS_ITS_COOKIE = """
import time
from http.server import SimpleHTTPRequestHandler, HTTPServer
class Site(SimpleHTTPRequestHandler):
    def do_POST(self):
        is_right = b"right" in self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(303)
        self.send_header("Set-Cookie", f"session={time.time()}")
        self.send_header("Location", "/account.html" if is_right else "/enter.html")
        self.end_headers()
HTTPServer(("127.0.0.1", 8123), Site).serve_forever()
"""


def test_a_new_cookie_is_no_login_and_a_page_behind_the_login_may_have_a_password_field(site):
    form = "<form method=post action=/session><input type=password name=p placeholder=Password></form>"
    commit(site.product, {"serve.py": RENEWS_ITS_COOKIE, "enter.html": form, "account.html": form})

    def logged_in_with(password):
        login = ["open /enter.html", f'fill "Password" with "{password}"', "press Enter"]
        site.configure(browser={"start": "python3 serve.py", "login": login})
        return seen(site, "/; log in")[0]

    right = logged_in_with("right")
    assert (right.status, right.failed_step, right.errors) == (200, "", [])
    assert "the login form is still there" in logged_in_with("wrong").failed_step


def test_a_page_whose_steps_stop_early_on_the_base_is_not_compared(site):
    (page,) = compare(site, {"index.html": "<a href=/about.html>More</a>"}, "/; click More; expect About").pages
    assert (page.state, page.tree_diff, page.pixels) == ("new", [], None) and "not compared" in page.summary
