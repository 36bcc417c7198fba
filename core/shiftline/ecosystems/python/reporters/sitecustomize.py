"""Writes each result of `unittest` as a line of JSON, and gives pytest its plugin. The product's Python may be old."""

import json
import os
import sys
import traceback
import unittest
from pathlib import Path
from typing import Any


def _record(method: str, state: str) -> None:
    original = getattr(unittest.TestResult, method)

    def recording(result: Any, test: Any, *details: Any) -> Any:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        if method != "addSubTest" or error:
            file = getattr(sys.modules.get(type(test).__module__), "__file__", "") or ""
            message = "".join(traceback.format_exception_only(*error[:2])) if error else ""
            name = ".".join(test.id().split(".")[-2:])
            with (Path(__file__).parent / f"unittest-{os.getpid()}.jsonl").open("a") as report:
                report.write(json.dumps({"file": file, "name": name, "state": state, "message": message}) + "\n")
        return original(result, test, *details)

    setattr(unittest.TestResult, method, recording)


def _narrow_and_time() -> None:
    tests = __import__("shiftline_tests")
    add, start, stop = unittest.TestSuite.addTest, unittest.TestResult.startTest, unittest.TestResult.stopTest
    began = [0.0]

    def adding(suite: Any, test: Any) -> None:
        if isinstance(test, unittest.TestCase) and not hasattr(sys, "shiftline_under_pytest"):
            tests.mark_narrowed()
            file = getattr(sys.modules.get(type(test).__module__), "__file__", "") or ""
            is_load_error = type(test).__module__ == "unittest.loader"
            if not (is_load_error or tests.is_selected(test.id(), file, test.id().rpartition(".")[2])):
                return
        add(suite, test)

    def starting(result: Any, test: Any) -> None:
        began[0] = tests.begin_test()
        start(result, test)

    def stopping(result: Any, test: Any) -> None:
        stop(result, test)
        tests.end_test(test.id(), began[0])

    for owner, name, function in (
        (unittest.TestSuite, "addTest", adding),
        (unittest.TestResult, "startTest", starting),
        (unittest.TestResult, "stopTest", stopping),
    ):
        setattr(owner, name, function)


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
        _narrow_and_time()
    _record("addSuccess", "passed")
    for _method in ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"):
        _record(_method, "failed")
    for _method in ("addSkip", "addExpectedFailure"):
        _record(_method, "skipped")
