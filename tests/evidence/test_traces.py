"""What the tracer records under each Python, and which tests that makes matter to a hunk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from shiftline.checks.named_runs import NamedRun
from shiftline.checks.selection import Selection
from shiftline.checks.trace import Trace, read_trace
from shiftline.ecosystems.common.test_reports import SELECTION, WATCHED, Reporting
from shiftline.ecosystems.python.runners import attach
from shiftline.evidence.coverage import test_map
from shiftline.git import Git
from shiftline.repo.diff import read_change
from world import PLAIN_PYTEST, commit, git, need

NEWER = Path(__file__).parents[2] / ".tools/python/bin/python"
APP = '''"""An application."""
from __future__ import annotations
import functools


@functools.wraps(len)
def price(total, rate=2):
    """The price."""
    if total < 0:
        raise ValueError(total)
    return total * rate


def unused():
    return 0


def shared():
    return 1


def on_import():
    return 2


async def later():
    return 3


on_import()
'''
TESTS = """import asyncio, inspect, unittest
import app


class One(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        app.shared()

    def test_a(self):
        assert app.price(1) == 2 and app.__doc__ and "_shiftline" not in inspect.getsource(app)

    def test_b(self):
        assert app.price(2) == 4 and asyncio.run(app.later()) == 3

    def test_c(self):
        pass
"""
RUNNERS = {
    "unittest": (sys.executable, "unittest", "test_app.One.test_{}"),
    "pytest": (sys.executable, PLAIN_PYTEST, "test_app.py::One::test_{}"),
    "unittest on a newer Python": (NEWER, "unittest", "test_app.One.test_{}"),
}


def traced(folder, python, runner, tests=TESTS):
    folder.mkdir(exist_ok=True)
    product, reports = folder / "product", folder / "reports"
    git(folder, "init", "-q", str(product))
    commit(product, {"app.py": APP, "test_app.py": tests})
    reports.mkdir()
    (reports / SELECTION).write_text("null")
    (reports / WATCHED).write_text(json.dumps([str(product / "app.py")]))
    run = Reporting(f"{python} -B -m {runner}", {}, reports, str(reports), {})
    attach(run)
    with run.while_running:
        subprocess.run(run.script, shell=True, check=True, cwd=product, env=os.environ | run.env)
    return read_trace((log.read_text() for log in reports.glob("trace-*.log")), f"{product}/", [])


def mattering(folder, trace, now, before):
    """The tests that matter to a hunk which turned `before` into `now`."""
    commit(folder / "product", {"app.py": APP.replace(now, before)})
    repository = Git(folder / "product")
    (file,) = read_change(repository, "HEAD", repository("rev-list", "--max-parents=0", "HEAD").strip())
    return test_map.TestMap([NamedRun("tests", None, trace=trace)]).tests_for(file, file.hunks)


@pytest.mark.parametrize("name", RUNNERS)
def test_lines_and_each_functions_tests_are_recorded(tmp_path, name):
    python, runner, test = RUNNERS[name]
    need(Path(python).exists(), "the Python of `make tools`")
    trace = traced(tmp_path, python, runner)
    assert {9, 10, 11, 15, 19, 23, 27, 30} - set(trace.lines["app.py"]) == {10, 15}
    assert {span.first: span.tests for span in trace.spans["app.py"]} == {
        8: Selection(tests=[test.format("a"), test.format("b")]),
        15: Selection(),
        19: Selection(files={"test_app.py": []}),
        23: None,
        27: Selection(tests=[test.format("b")]),
    }


def test_only_a_hunk_inside_a_functions_body_narrows_the_suite(tmp_path):
    trace = traced(tmp_path, sys.executable, "unittest")
    of_price = Selection(tests=["test_app.One.test_a", "test_app.One.test_b"])
    for now, before, tests in [
        ("total * rate", "total", of_price),
        ("    return total * rate\n", "    return total * rate\n    print()\n", of_price),
        ("    return 0\n", "    print()\n    return 5\n", Selection()),
        ("rate=2", "rate=3", None),
        ("    return total * rate\n", "    return total * rate\nLIMIT = 5\n", None),
        ("import functools\n", "import functools, os\n", None),
        ("return 2", "return 4", None),
    ]:
        assert mattering(tmp_path, trace, now, before) == tests, before
    assert mattering(tmp_path, Trace(), "total * rate", "total") is None
    assert mattering(tmp_path, Trace(unread=["app.py"]), "rate=2", "rate=3") == Selection()


def test_code_that_runs_where_no_test_is_known_leaves_it_to_the_whole_suite(tmp_path):
    late = "import unittest\n\n\nclass Late(unittest.TestCase):\n    def test_a(self):\n        import app\n"
    trace = traced(tmp_path / "late", sys.executable, "unittest", late)
    assert mattering(tmp_path / "late", trace, "return 2", "return 4") is None

    script = TESTS + "        __import__('subprocess').run([__import__('sys').executable, 'app.py'], check=True)\n"
    trace = traced(tmp_path / "script", sys.executable, "unittest", script)
    is_seen = hasattr(sys, "monitoring")
    assert mattering(tmp_path / "script", trace, "return 0", "return 4") == (Selection() if is_seen else None)

    built = read_trace([json.dumps({"path": "app.py", "span": [15, 15]})], "", [], built=["app.py"])
    assert mattering(tmp_path / "script", built, "return 0", "return 5") is None
