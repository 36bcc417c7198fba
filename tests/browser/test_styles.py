"""The kind `style`: what a change does to a style sheet, and the pages that use it, in a real Chromium."""

import pytest

from shiftline.browser.style_sheets import style_concerns
from shiftline.browser.styles import mark_styles
from shiftline.demo.server import Said
from shiftline.evidence.summary import not_verified
from shiftline.policy.rules import obstacles_in_change
from shiftline.repo.diff import File, Version
from world import SUBMIT, commit, put

HEAD = '<!doctype html><meta name="viewport" content="width=device-width"><link rel="stylesheet" href="site.css">'
SITE = {
    "index.html": '<h1>Home</h1><a href="/marks.html">Marks</a>',
    "marks.html": f"{HEAD}<h1>Marks</h1><p>Maths</p><div hidden class=help>Help</div>",
    "site.css": '@import "parts.css";\n.error { color: red }\n',
    "parts.css": "h1 { color: black }\n",
    "unused.css": "h1 { color: black }\n",
}


def edit(old, new, path="a.css"):
    return File(Version(path, "100644", "1", old.encode()), Version(path, "100644", "2", new.encode()), ())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "a { background: url(//x.example/a.png) }", "outside address //x.example/a.png"),
        ("", "@import 'https://x.example/a.css';", "outside address https://x.example/a.css"),
        ("", r"a { background: url(\2f\2f x.example) }", "has an escape"),
        ("", "a { DISPLAY : /* so */ none }", "can hide"),
        (".a { opacity: 0 }", ".a, .b { opacity: 0 }", "`.a, .b { opacity: 0 }` can hide"),
        ("", "a::after { position: fixed; inset: 0 }", "can cover"),
        ("", "a::after { content: 'Free' }", "text of its own"),
        (".admin { display: none }", "", "something hidden can show"),
    ],
)
def test_what_a_picture_may_not_show(old, new, said):
    (concern,) = style_concerns([edit(old, new)])
    assert said in concern


def test_ordinary_styles_are_no_concern():
    old = ".a{display:none;background:url(https://x.example/a.png)}"
    new = """\ufeff/* See https://x.example */\r\n.a {\r\n display: none; background: url(https://x.example/a.png) }
    .b { opacity: 0.8; margin: 0; width: 0.5em; min-width: 0; font-size: .9em; content: "\\201C";
         background: url("data:image/svg+xml;<svg xmlns='http://www.w3.org/2000/svg'/>") }"""
    assert style_concerns([edit(old, new)]) == []


def test_nested_and_removed_rules_are_marked_and_a_mixin_is_not():
    old = "// it's {\n.card { &-title { color: red } .gone { top: 0 } }\n@mixin m { a { top: 0 } }"
    new = "// it's {\n.card { &-title { color: blue } }\n@mixin m { a { top: #{$x} } }"
    marked = mark_styles([edit(old, new, "a.scss")])
    (sheet,) = marked.sheets(())
    assert sheet.unseen_rules == [".card &-title", ".card .gone"] and sheet.has_indirect_changes
    assert b".card{&-title{--data-shiftline-" in marked.texts["a.scss"]


def restyle(world, files):
    commit(world.product, SITE)
    world.configure(
        browser={"start": "python3 -m http.server 8123 --bind 127.0.0.1", "url": "http://127.0.0.1:8123", "pages": []},
        auto_merge=[{"name": "styles", "kinds": ["style"], "visible": True, "paths": ["**"]}],
    )
    world.model.developer = [Said([made for path, text in files.items() for made in put(path, text).calls]), SUBMIT]
    world.line.add("Restyle the marks", lane="ready")
    world.line.tick()
    return world.line.request("R-1").merge


def test_a_style_that_was_seen_wide_and_narrow_merges_by_rule(world, browser):
    merge = restyle(world, {"parts.css": "h1 { color: black }\n@media (max-width: 500px) { h1 { color: navy } }\n"})

    pages = {page.place: page.state for page in merge.evidence.browsing.pages}
    assert pages == {"/marks.html": "same", "/marks.html on a phone": "changed"}
    assert world.lane() == "done" and not world.model.to("tester")


def test_a_style_that_no_page_shows_or_that_hides_text_is_held(world, browser):
    sheet = '@import "parts.css";\np { color: #fdfdfd }\n.help { color: blue }\n'
    merge = restyle(world, {"site.css": sheet, "unused.css": "h1 { color: red }\n"})

    assert set(not_verified(merge.evidence)) >= {
        ("site.css", "nothing on the pages that were opened matches .error; .help"),
        ("unused.css", "no page that was opened was seen to load it"),
    }
    assert '/marks.html: "Maths" is too faint to read' in world.view("show", "R-1")
    assert list(obstacles_in_change(world.line.config().auto_merge[0], merge)) == [
        "a change of style was not seen on a page",
        "its style may do more than change the looks",
    ]
