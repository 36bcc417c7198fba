"""Writes each result of `unittest` as a line of JSON, and gives pytest its plugin. The product's Python may be old."""

import json
import os
import sys
import traceback
import unittest
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any


def _file_of(test: Any) -> str:
    return getattr(sys.modules.get(type(test).__module__), "__file__", "") or ""


def _record(method: str, state: str) -> None:
    original = getattr(unittest.TestResult, method)

    def recording(result: Any, test: Any, *details: Any) -> Any:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        if method != "addSubTest" or error:
            file = _file_of(test)
            message = "".join(traceback.format_exception_only(*error[:2])) if error else ""
            name = ".".join(test.id().split(".")[-2:])
            with (Path(__file__).parent / f"unittest-{os.getpid()}.jsonl").open("a") as report:
                report.write(json.dumps({"file": file, "name": name, "state": state, "message": message}) + "\n")
        return original(result, test, *details)

    setattr(unittest.TestResult, method, recording)


def _narrow_and_trace() -> None:
    tests = __import__("shiftline_tests")
    add = unittest.TestSuite.addTest

    def adding(suite: Any, test: Any) -> None:
        if isinstance(test, unittest.TestCase) and not hasattr(sys, "shiftline_under_pytest"):
            tests.mark_narrowed()
            is_load_error = type(test).__module__ == "unittest.loader"
            if not (is_load_error or tests.is_selected(test.id(), _file_of(test), test.id().rpartition(".")[2])):
                return
        add(suite, test)

    def announce(owner: type, method: str, caller: Any) -> None:
        original = getattr(owner, method)

        def announcing(own: Any, test: Any, *rest: Any) -> Any:
            if not hasattr(sys, "shiftline_under_pytest"):
                tests.now_running(**caller(test))
            return original(own, test, *rest)

        setattr(owner, method, announcing)

    unittest.TestSuite.addTest = adding  # type: ignore[method-assign, assignment]
    announce(unittest.TestResult, "startTest", lambda test: {"test": test.id()})
    # A suite calls this before each test, and then sets up that test's module and class if they are new.
    announce(unittest.TestSuite, "_handleModuleFixture", lambda test: {"file": _file_of(test)})


def _run_the_products_own() -> None:
    """Run the module of the same name that this one hides, if there is one."""
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    spec = PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


class _PytestWatcher:
    """It finds no module. Only a process that imports pytest is told of the plugin, since it is sure to find it.

    One whose PYTHONPATH has been replaced never gets here, and keeps the options that ask for a JUnit report.
    """

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "_pytest.config":
            options = os.environ.get("PYTEST_ADDOPTS", "").replace(os.environ.get("SHIFTLINE_JUNIT", "\0"), "")
            os.environ["PYTEST_ADDOPTS"] = f"{options} -p shiftline_report"


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _PytestWatcher())
    if (Path(__file__).parent / "selection.txt").exists():
        _narrow_and_trace()
    _record("addSuccess", "passed")
    for _method in ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"):
        _record(_method, "failed")
    for _method in ("addSkip", "addExpectedFailure"):
        _record(_method, "skipped")
    _run_the_products_own()
