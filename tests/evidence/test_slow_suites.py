"""A suite that takes long is run in full as seldom as possible, with the verdicts that running it always would give."""

import shutil
import sys

import pytest

from shiftline.checks import selection
from shiftline.demo.server import Said
from world import PLAIN_PYTEST, SUBMIT, commit, need, put

GAP = "\n" * 9
NAMES = ("new", "old", "same", "dead", "late")


def source(**bodies):
    return GAP.join(f"def {name}():\n    value = 0\n    return {bodies.get(name, 'value')}\n" for name in NAMES)


def case(name, *lines):
    tests = "".join(f"    def test_{number}(self):\n        {line}\n\n" for number, line in enumerate(lines))
    return {f"tests/test_{name}.py": f"import os, unittest\nimport app\n\n\nclass Case(unittest.TestCase):\n{tests}"}


@pytest.fixture
def full_runs(world, monkeypatch):
    """The product's last test counts the runs that reach it."""
    monkeypatch.setattr(selection, "WORTH_NARROWING_SECONDS", 0)
    counter = world.folder / "full-runs"
    counter.touch()
    files = {"app.py": source(), "tests/__init__.py": ""}
    files |= case("existing", "self.assertFalse(app.old())", "self.assertEqual(app.same(), 0)")
    files |= case("zz", f"__import__('time').sleep(0.3); open('{counter}', 'a').write('x')")
    commit(world.product, files)
    world.configure(boundary={"sandbox": "none"}, evidence={"seconds": 300})
    return lambda: len(counter.read_text())


def changes(files):
    return Said([call for item in files.items() for call in put(*item).calls]), SUBMIT


def undone(request):
    return [mark.undone for mark in request.merge.evidence.marks if mark.path == "app.py"]


@pytest.mark.parametrize(
    "runner", [f"{PLAIN_PYTEST} -c /dev/null --rootdir . tests", "unittest"], ids=["pytest", "unittest"]
)
def test_every_hunk_is_tried_in_two_runs_of_the_suite_and_a_rework_in_one(world, model, full_runs, runner):
    world.configure(checks={"tests": f"{sys.executable} -m {runner}"})
    bodies = {"new": "value + 1", "same": "value * 1", "dead": "value - 0"}
    tests = case("new", "self.assertEqual(app.new(), 1)", "self.assertEqual(app.dead(), 0)")
    request = world.build(*changes({"app.py": source(**bodies), **tests}))
    assert undone(request) == ["noticed", "unnoticed", "unnoticed"] and request.asks.flags == ["untested"]
    # The base's own check, the change's, and the base's tests on the change.
    assert full_runs() == 1 + 2 and request.merge.evidence.uncovered == []

    world.settle(request.id, "rejected", "Write it the other way round.")
    model.developer = list(changes({"app.py": source(**bodies | {"new": "1 + value"})}))
    world.line.tick()
    (again,) = world.line.inbox()
    assert undone(again) == undone(request) and again.merge.evidence.uncovered == [] and full_runs() == 1 + 2 + 1
    assert "last ran before the rework" in " ".join(world.view("show", again.id, "--whole").split())


def test_a_new_test_cannot_hide_what_a_rework_breaks_and_an_old_test_can_need_a_hunk(world, model, full_runs):
    world.configure(checks={"tests": f"{sys.executable} -m unittest"})
    commit(world.product, case("late", "self.assertEqual(app.late(), app.new())"))
    tests = case("aaa", "self.assertEqual(app.new(), 1); app.same = int")
    bodies = {"new": "value + 1", "same": "value * 1", "dead": "value - 0", "late": "value + 1"}
    request = world.build(*changes({"app.py": source(**bodies), **tests}))
    assert undone(request) == ["noticed", "unnoticed", "unnoticed", "noticed"] and full_runs() == 1 + 2
    assert [place.line for place in request.merge.evidence.uncovered] == [27, 39]

    world.settle(request.id, "rejected", "Add two.")
    model.developer = list(changes({"app.py": source(**bodies | {"same": "value + 2"})}))
    world.line.tick()
    assert world.line.inbox()[0].merge.evidence.proof.broken == ["tests/test_existing.py::Case.test_1"]


def test_a_check_that_fails_only_with_the_tracer_is_neither_failed_nor_flaky(world, full_runs):
    world.configure(checks={"tests": f'test ! -e "$SHIFTLINE_REPORTS/watched.txt" && {sys.executable} -m unittest'})
    request = world.build(*changes({"app.py": source(new="value + 1"), **case("new", "assert app.new() == 1")}))
    assert (request.asks.flags, undone(request), request.merge.evidence.uncovered) == (["untested"], ["noticed"], [])


def test_a_test_that_fails_only_without_the_others_does_not_make_a_hunk_needed(world, full_runs):
    world.configure(checks={"tests": f"{sys.executable} -m unittest"})
    first = "self.assertEqual(app.same(), app.new()); os.environ['READY'] = '1'"
    commit(world.product, case("existing", "pass") | case("order", first, "app.late(); os.environ['READY']"))
    tests = case("new", "self.assertEqual(app.new(), 1)")
    request = world.build(*changes({"app.py": source(new="value + 1", same="value + 1", late="value * 1"), **tests}))
    assert undone(request) == ["noticed", "noticed", "unnoticed"]


def test_a_check_with_two_runners_still_reaches_the_second_ones_tests(world, full_runs):
    pytest_first = f"{sys.executable} -m {PLAIN_PYTEST} -c /dev/null --rootdir . tests && sh tests/run.sh"
    world.configure(checks={"tests": pytest_first}, evidence={"coverage": False})
    tests = case("new", "self.assertEqual(app.new(), 1)") | {"tests/test_made.sh": "test -f made.txt\n"}
    request = world.build(*changes({"app.py": source(new="value + 1"), "made.txt": "x\n", **tests}))
    assert request.merge.evidence.proof.tests == dict.fromkeys(tests, "red")


def test_a_hunk_that_only_a_test_without_a_trace_needs_is_found_by_the_whole_suite(world, full_runs):
    world.configure(checks={"tests": f"{sys.executable} -m unittest"}, evidence={"coverage": False})
    commit(world.product, case("text", "text = open('app.py').read(); assert ('+ 1' in text) <= ('* 1' in text)"))
    tests = case("new", "self.assertEqual(app.new(), 1)")
    request = world.build(*changes({"app.py": source(new="value + 1", same="value * 1", dead="value - 0"), **tests}))
    assert undone(request) == ["noticed", "noticed", "unnoticed"]


@pytest.mark.parametrize("runner", ["vitest run --globals", "jest"])
def test_vitest_and_jest_run_only_the_test_files_that_load_a_changed_file(world, full_runs, runner):
    need(shutil.which(runner.split()[0]), runner)
    counter = world.folder / "full-runs"
    library = GAP.join(f"exports.{name} = () => {{ return 0; }};\n" for name in "abcd")
    slow = f"test('slow', () => require('fs').appendFileSync('{counter}', 'x'));\n"
    kind = "import * as lib from './lib.js';" if "vitest" in runner else "const lib = require('./lib.js');"
    library = library.replace("exports.", "export const ") if "vitest" in runner else library
    same = f"{kind}\ntest('same', () => expect(lib.c()).toBe(lib.a()));\n"
    script = "import('./lib.js').then((lib) => process.exit(lib.d() - lib.a()))"
    child = f"""test('child', () => {{ require('child_process').execFileSync('node', ['-e', "{script}"]); }});\n"""
    files = {"lib.js": library, "slow.test.js": slow, "same.test.js": same, "child.test.js": child}
    files["package.json"] = '{"type": "module"}' if "vitest" in runner else "{}"
    commit(world.product, files)
    world.configure(checks={"tests": runner}, product={"tests": ["*.test.js"]})
    test = f"{kind}\ntest('one', () => expect(lib.a()).toBe(1));\n"
    request = world.build(*changes({"lib.js": library.replace("0", "1"), "one.test.js": test}))
    assert [mark.undone for mark in request.merge.evidence.marks][:4] == ["noticed", "unnoticed", *["noticed"] * 2]
    assert [place.line for place in request.merge.evidence.uncovered] == [11] and full_runs() == 1 + 2


def test_a_runner_that_fails_for_its_selection_does_not_keep_the_bases_tests_from_running(world, model, full_runs):
    # It stands for a threshold of coverage, which only the whole suite reaches.
    first = f'{sys.executable} -m unittest && test ! -e "$SHIFTLINE_REPORTS/narrowed"'
    world.configure(checks={"tests": f"{first} && (test -e tests/test_new.py || ! grep '1 + value' app.py)"})
    tests = case("new", "self.assertEqual(app.new(), 1)")
    request = world.build(*changes({"app.py": source(new="value + 1"), **tests}))
    world.settle(request.id, "rejected", "Write it the other way round.")
    model.developer = list(changes({"app.py": source(new="1 + value")}))
    world.line.tick()
    assert (request.asks.flags, world.line.inbox()[0].asks.flags) == (["untested"], ["tests-weakened", "untested"])
