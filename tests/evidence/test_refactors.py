"""The kind `refactor`: the words that select it, formatting, and outputs before and after."""

import pytest

from shiftline.demo.server import Said, call
from shiftline.evidence.formatting import is_only_formatted
from shiftline.evidence.kinds.refactor_words import asks_for_a_refactor, asks_for_formatting
from shiftline.evidence.refactors.outputs import first_differences
from shiftline.journal.events import SentBack
from shiftline.policy.rules import obstacles_in_change
from shiftline.repo.diff import File, Version
from world import SUBMIT, commit, git, put


@pytest.mark.parametrize(
    "words",
    [
        "Refactor the export",
        "refactor(export): extract the row writer",
        "Extract the price helper\ntype: refactor, small\n",
        "Tidy prices\n\nThis is a pure refactoring. Do not fix the rounding, and don't add options.",
        "Tidy prices\n\nNo behavior change, just a refactor.",
        "Refactor prices and add a helper for the tax",
        "Refactor the show function",
        "Refactor `fix_price` to use a table",
    ],
)
def test_words_that_ask_for_a_refactor(words):
    assert asks_for_a_refactor(words)


@pytest.mark.parametrize(
    "words",
    [
        "Round prices down",
        "Round prices down\n\nDo not refactor.",
        "Round prices down\n\nPlease don’t turn this into a big refactor",
        "Round prices down\nno-refactor\n",
        "Round prices down\n\nRefactoring is out of scope.",
        "Round prices down\n\nFeel free to refactor.",
        "Round prices down\n\nRefactor as needed.",
        "Prices are wrong since the refactor",
        "The refactor broke prices",
        "Round prices down in refactor.py\n\nSee https://example.com/refactor and `refactor()`.",
        "Refactor prices and also fix the rounding",
        "Refactor prices to support discounts",
        "Refactor prices\n\n- [ ] Add a discount for members",
        "Refactor prices\nbug\n",
        "Fix the rounding\nrefactor\n",
        "Refactor the export so that it also writes dates",
    ],
)
def test_words_that_do_not(words):
    assert not asks_for_a_refactor(words)


def test_words_that_ask_for_formatting():
    assert asks_for_formatting("Reformat prices.py") and asks_for_formatting("Fix the indentation")
    assert not asks_for_formatting("Format dates as ISO") and not asks_for_formatting("Round down\n\nDo not reformat.")


def edit(path, old, new):
    return File(Version(path, "100644", "1", old.encode()), Version(path, "100644", "2", new.encode()), ())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f(a,b):\n  return ({'x':a}) # sum\n",
         'def f(\n    a,\n    b,\n):\n    return {"x": a}  # The sum.\n'),
        ("a.py", "\ufeffimport os # noqa: F401\r\nx='\\d'\r\n", 'import os  # noqa: F401\n\nx = "\\d"\n'),
        ("a.js", "const f = (a,b) => {return (a+'x')}", 'const f = (\n  a,\n  b,\n) => {\n  return a + "x";\n};\n'),
        ("a.ts", "x = `a ${b+'c'}`", 'x = `a ${b + "c"}`;'),
        ("a.tsx", "const a = <p>Hi <b>you</b></p>", "const a = (\n  <p>\n    Hi <b>you</b>\n  </p>\n);\n"),
        ("a.go", "//go:build linux\n\npackage a\nfunc f( ) {x:=1;g(x)}\n",
         "//go:build linux\n\npackage a\n\nfunc f() {\n\tx := 1\n\tg(x)\n}\n"),
    ],
)  # fmt: skip
def test_formatting(path, old, new):
    assert is_only_formatted(edit(path, old, new))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
        ("a.py", "x = 'a b'\n", "x = 'a  b'\n"),
        ("a.py", 'x = """\n  a\n"""\n', 'x = """\n    a\n"""\n'),
        ("a.py", "x = f'{a=}'\n", "x = f'{a = }'\n"),
        ("a.py", "x = (1,)\n", "x = (1)\n"),
        ("a.py", "x = 1\n", "x = 1.0\n"),
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
        ("a.py", "import os\n", "import os  # noqa\n"),
        ("a.py", "a()  # nosec\nb()\n", "a()\nb()  # nosec\n"),
        ("a.py", "#!/bin/python\na()\n", "\n#!/bin/python\na()\n"),
        ("a.py", "a(\n", "a( \n"),
        ("a.js", "function f() { return (x) }", "function f() { return\n(x) }"),
        ("a.js", "a();\n[1].map(f)", "a()\n[1].map(f)"),
        ("a.js", "x = [a,,]", "x = [a,]"),
        ("a.js", "x = (a?.b).c", "x = a?.b.c"),
        ("a.js", "x = `a ${b}`", "x = `a  ${b}`"),
        ("a.js", "for (;a;) {}", "for (;;a) {}"),
        ("a.js", "if (a) b()", "if (a); b()"),
        ("a.js", "f(a)", "/* istanbul ignore next */\nf(a)"),
        ("a.js", "x = f(a)", "x = /*#__PURE__*/ f(a)"),
        ("a.tsx", "x = <p><b>a</b> <i>b</i></p>", "x = <p><b>a</b>\n<i>b</i></p>"),
        ("a.go", "//go:build linux\n\npackage a\n", "// go:build linux\n\npackage a\n"),
        ("a.go", "package a\n//go:embed a\nvar a string\nvar b string\n",
         "package a\nvar a string\n//go:embed a\nvar b string\n"),
        ("a.go", "package a\nvar a = `x\n y`\n", "package a\nvar a = `x\n\ty`\n"),
        ("a.go", 'package a\n// int f();\nimport "C"\n', 'package a\n// long f();\nimport "C"\n'),
        ("a.yml", "a: 1\n", "a:  1\n"),
    ],
)  # fmt: skip
def test_what_only_looks_like_formatting(path, old, new):
    assert not is_only_formatted(edit(path, old, new))


def test_a_difference_is_visible_in_spaces_and_in_a_long_line():
    assert first_differences("a\nb c", "a\nb  c") == "before: 'b c'\nafter:  'b  c'"
    before, after = first_differences(f"f(1) {'x' * 900}7", f"f(1) {'x' * 900}8").split("\n")
    assert before.startswith("before: f(1)") and before.endswith("x7") and after.endswith("x8") and len(after) < 200


DELAYS = """def delay(size):
    if size < 0:
        raise ValueError("negative")
    if size >= 50:
        return 0
    return 5


def name():
    return "delays"
"""
RIGHT = DELAYS.replace("    if size >= 50:\n        return 0\n    return 5\n", "    return 0 if size >= 50 else 5\n")
OLD_TEST = "python3 -c 'from delays import delay; assert (delay(10), delay(90)) == (5, 0)'\n"
INPUTS = "from delays import delay\nfor size in (0, 49, 50, 51):\n    print(f'delay({size}) ->', delay(size))\n"
SIZES = {"path": "inputs.py", "claim": "Sizes around 50", "check": "python3 inputs.py"}


def refactor(world, *developer, title="Refactor the delays", inputs=(SIZES,)):
    commit(world.product, {"delays.py": DELAYS, "tests/test_delays.sh": OLD_TEST, ".gitignore": "__pycache__\n"})
    world.model.tester = [
        put("inputs.py", INPUTS),
        call("submit_tests", tests=list(inputs), untestable=[] if inputs else ["A page"]),
    ]
    world.configure(auto_merge=[{"name": "refactors", "kinds": ["refactor"], "visible": True, "paths": ["**"]}])
    if developer:
        world.model.developer = [Said([made for reply in developer for made in reply.calls]), SUBMIT]
    world.line.add(title, lane="ready")
    world.line.tick()
    return world.line.request("R-1")


def obstacles(world, request):
    return list(obstacles_in_change(world.line.config().auto_merge[0], request.merge))


def card(world):
    return " ".join(world.view("show", "R-1").replace("│", " ").split())


def test_a_changed_output_goes_back_and_the_corrected_refactor_merges_by_rule(world):
    def developer(asked):
        return [put("delays.py", RIGHT if "<sent_back>" in asked.goal else RIGHT.replace(">= 50", "> 50")), SUBMIT]

    world.model.developer = developer
    random = {"claim": "Random", "check": "python3 -c 'import delays, os; print(delays.delay(1), os.urandom(8))'"}
    idle = {"claim": "The name", "check": "python3 -c 'import delays; print(delays.name())'"}
    logged = {
        "claim": "Beside a log",
        "check": "date +%N; python3 -c 'import delays; print(delays.delay(1))' >$SHIFTLINE_OUTPUT",
    }
    request = refactor(world, inputs=[SIZES, random, idle, logged])

    (back,) = world.events(SentBack)
    assert "before: delay(50) -> 0\nafter:  delay(50) -> 5" in back.detail and INPUTS.strip() in back.detail
    assert "two runs differ" in world.model.results("tester")[-1]
    assert not any("0 if size" in str(asked.messages) for asked in world.model.to("tester"))
    assert [(result.state, result.message) for result in request.merge.evidence.testing.results] == [
        ("passed", ""),
        ("not run", "its output varies on the base"),
        ("not run", "it runs none of the changed code"),
        ("passed", ""),
    ]
    assert request.merge.flags == [] and world.lane() == "done"
    assert git(world.product, "show", "main:delays.py") == RIGHT.strip()
    assert "inputs.py" not in git(world.product, "ls-tree", "main")


def test_a_changed_output_that_stays_is_on_the_card(world):
    request = refactor(world, put("delays.py", RIGHT.replace(">= 50", "> 50")))

    assert request.state == "open" and request.merge.flags == ["contested"]
    assert "Sizes around 50 before: delay(50) -> 0 after: delay(50) -> 5 $ python3 inputs.py" in card(world)
    assert "not the same for 1 of 1 set of inputs" in card(world)


def test_lines_that_no_old_test_or_input_runs_hold_a_refactor(world):
    without_guard = RIGHT.replace('    if size < 0:\n        raise ValueError("negative")\n', "")
    request = refactor(
        world,
        put("delays.py", without_guard.replace('"delays"', '"de" + "lays"')),
        put("tests/test_name.sh", "python3 -c 'import delays; assert delays.name()'\n"),
        put("tests/test_add.sh", "true\n"),
        put("calc.sh", "add() { echo $(($2 + $1)); }\n"),
        inputs=[SIZES, {"claim": "Delays are shorter", "check": "python3 inputs.py | sort", "existing": False}],
    )

    assert request.merge.evidence.testing.unreached == ["delays.py:6", "delays.py:3, 10 on the base", "calc.sh"]
    assert "delays.py:6 (no old test runs these lines)" in card(world) and not world.events(SentBack)
    assert set(obstacles(world, request)) >= {
        "no input runs some of its changed lines",
        "the tester finds that its ticket asks for more than a refactor",
        "no test runs some of its lines",
        "the old tests are not known to run its changed lines",
        "it is a refactor, and changes a test that was there before",
    }


def test_formatting_needs_no_tester(world):
    refactor(world, put("delays.py", DELAYS.replace("    ", "\t").replace('"', "'")), title="Reformat the delays")

    assert world.lane() == "done" and not world.model.to("tester")
    assert "only formatting in 1 file: the syntax tree is the same" in card(world)


def test_a_visible_rule_leaves_a_refactor_that_changes_a_page(world, browser):
    commit(world.product, {"index.html": "<h1>Delays</h1>\n"})
    server = {"start": "python3 -m http.server 8123 --bind 127.0.0.1", "url": "http://127.0.0.1:8123"}
    world.configure(browser={**server, "pages": ["/"]})
    request = refactor(world, put("index.html", "<h2>Delays</h2>\n"), inputs=[])

    assert "it is a refactor, and a page is not the same" in obstacles(world, request)
