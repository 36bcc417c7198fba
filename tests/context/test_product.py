import json

import pytest

from runs import run_alone
from shiftline.context.excerpts import fitted_texts
from shiftline.demo.server import Said, call
from world import SUBMIT, commit, put, spec

STOP = call("ask", question="Enough?")
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def answer(*places):
    return call("submit_answer", answer="It is in calc.sh.", places=list(places))


def test_a_small_product_is_given_whole_without_its_secrets_and_rework_sees_its_own_changes(world, model):
    commit(world.product, {".env": "PIN=8642\n", "ci.sh": f"T={TOKEN}\n", "logo.bin": b"\0\1"})
    world.reject(world.build(put("README.md", "An adding machine.\n"), SUBMIT).id, "Again.")
    world.line.tick()
    first, again = (asked.goal for asked in model.to("developer") if asked.turn == 0)
    assert "=== calc.sh\nadd() {" in first and "=== Not shown\n.env\nlogo.bin" in first
    assert "8642" not in first and TOKEN not in first
    assert "An adding machine." in again and "A calculator." not in again.partition("<current_diff>")[0]


def test_a_large_product_is_a_map_within_its_budget_with_what_the_ticket_names(world, model):
    files = {
        f"pkg/part{n}/mod{m}.py": f"class Widget{n}x{m}:\n" + "    pass\n" * 50 for n in range(30) for m in range(9)
    }
    commit(
        world.product, files | {"app.py": "def serve_pages():\n    pass\n", "web.ts": "export function render() {}\n"}
    )
    world.build(STOP, body="Change pkg/part7/mod3.py, and see who uses `Widget8x1`.")
    goal = model.asked[0].goal
    assert (
        "<product_files>" not in goal
        and "app.py: serve_pages" in goal
        and "web.ts: render" in goal
        and "calc.sh: add" in goal
    )
    assert "pkg/part29/" in goal and len(goal.partition("</product_map>")[0]) <= 8100
    assert "=== pkg/part7/mod3.py\nclass Widget7x3:" in goal and "pkg/part8/mod1.py:1: class Widget8x1:" in goal


def test_the_tester_gets_definitions_and_a_sample_test_and_the_reviewer_gets_line_numbers(world, model):
    world.configure(context={"whole_tokens": 0})
    files = {
        "cart.py": "LIMIT = 3\n",
        "forms.py": "class OrderForm:\n    size = 1\n\nclass Other:\n    def save(self):\n        pass\n",
        "users.py": "def save():\n    pass\n",
        "migrations/0001_first.py": "OrderForm\n",
        "tests/test_a.py": "def test_far():\n    pass\n",
        "tests/test_b.py": "import forms\n\ndef test_one():\n    forms.OrderForm()\n\ndef test_two():\n    pass\n",
    }
    commit(world.product, files)
    model.planner = [spec(files=["cart.py", "T-1.txt"], text="Limit `OrderForm`, and `save` it.")]
    world.line.add("Limit orders", lane="idea")
    world.line.tick()
    tester, developer, reviewer = (model.to(role)[0].goal for role in ("tester", "developer", "reviewer"))
    assert "=== forms.py\n1\tclass OrderForm:\n2\t    size = 1\n[lines 3-6 left out]" in tester
    assert "=== tests/test_b.py\n1\timport forms" in tester and "4\t    forms.OrderForm()\n[lines 5-7" in tester
    assert "=== cart.py\nLIMIT = 3" in developer and "size = 1" not in developer and "test_one" not in developer
    assert "<mentions>\nforms.py:1: class OrderForm:\n</mentions>" in developer
    assert "=== cart.py\n[all 1 lines]\n1\tLIMIT = 3" in reviewer


def test_no_file_is_given_unasked_where_a_hook_watches_reads(world, model):
    world.hook("exit 0")
    world.build(STOP, body="See calc.sh.")
    assert "README.md" in model.asked[0].goal and "echo" not in model.asked[0].goal


def test_a_scout_searches_apart_on_the_small_model_and_only_real_places_come_back(world, model):
    world.configure(models={"small": {"name": "openai/small", "api_base": world.address}})
    wrong = answer({"path": "calc.sh", "line": 1, "quote": "subtract()"})
    model.scout = [call("search", pattern="is not 5"), wrong, answer("../vault/contract.md:1"), answer("calc.sh:1")]
    (report,) = world.try_tools(call("scout", question="Where are sums made?"))
    assert {asked.body["model"] for asked in model.to("scout")} == {"small"} and "Make it" not in model.to("scout")[
        0
    ].goal
    assert "does not hold your quote" in model.results("scout")[1] and "outside" in model.results("scout")[2]
    assert "calc.sh:1\n  add() { echo" in report and "tests/test_add.sh:2:" not in json.dumps(model.asked[-1].body)
    ledger = world.line.context("run-1")
    assert ledger.spend.calls == 6 and len(world.line.context(ledger.scouts[0]).turns) == 4


@pytest.mark.parametrize("failure", [Said(text="Hmm."), answer("nowhere.py:1"), Said(text="No key", status=401)])
def test_when_the_small_model_fails_the_main_one_scouts(world, model, failure):
    world.configure(models={"small": {"name": "openai/small", "api_base": world.address}})
    model.scout = lambda asked: failure if asked.body["model"] == "small" else answer({"path": "calc.sh", "line": 1})
    assert run_alone(world, call("scout", question="Where?"), SUBMIT) == "Did it."
    assert "calc.sh:1\n  add()" in model.results()[0] and "so the next one searched" in world.said()


def test_a_33_kb_file_is_given_by_its_outline_and_named_parts_with_its_tests_and_no_noise(world, model):
    world.configure(context={"whole_tokens": 0})
    filler = [f"def step_{n}(cart):\n" + f"    cart.add({n})  # one more item for the cart\n" * 7 for n in range(100)]
    total = "@cached\ndef total(\n    cart,\n):\n    return sum(cart)\n"
    source = "\n".join(["import os\n", *filler[:60], total, *filler[60:]])
    tests = "".join(f"def test_{n}():\n    assert step_{n}(cart)\n\n" for n in range(300))
    tests += "def test_sum():\n    assert total([1]) == 1\n"
    files = {"cart.py": source, "tests/test_cart.py": tests, "logo.png": b"\0", "ci.yml": "with:\n  total: 1\n"}
    commit(world.product, files)
    world.build(STOP, body="In cart.py, make `total` work inside `with`. Leave logo.png alone.")
    goal = model.asked[0].goal
    line = source.splitlines().index("def total(") + 1
    assert len(source) > 33_000 and len(goal) < 12_000
    assert f"total {line}-{line + 3}, step_60" in goal and "1\timport os" in goal
    assert f"[lines 3-{line - 2} left out]\n{line - 1}\t@cached\n{line}\tdef total(" in goal
    assert f"{line + 3}\t    return sum(cart)\n[lines" in goal and "cart.add" not in goal
    assert "902\t    assert total([1]) == 1" in goal and "assert step_" not in goal
    assert "=== Not shown\nlogo.png" in goal and "ci.yml:" not in goal


def test_a_long_file_that_fits_is_still_cut_to_what_the_ticket_names():
    body = "        value = compute(request, 'a line that takes up some room')\n" * 30
    source = "import os\n\n" + "\n".join(f"class View{n}:\n    def post(self):\n{body}" for n in range(4))
    named = fitted_texts({"views.py": source}, ["View2", "post"], 30_000)["views.py"]
    assert named.count("def post") == 1 and "class View2:" in named and "View3 102-133" in named
    used = fitted_texts({"views.py": f"{source}settings.PAGE_SIZE = 5\n"}, ["PAGE_SIZE"], 30_000)["views.py"]
    assert used.endswith("\tsettings.PAGE_SIZE = 5") and len(used) < 600
    for names in (["post"], ["compute"], ["absent"]):
        assert fitted_texts({"views.py": source}, names, 30_000) == {"views.py": source}
