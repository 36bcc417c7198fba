"""Narrows a run to the selected tests, and records each test's time and the probes that it ran.

It is a plugin for pytest, and `sitecustomize` applies it to unittest. The product's Python may be old.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_SELECTION = json.loads((_FOLDER / "selection.txt").read_text())
_IDS = set(_SELECTION["tests"]) if _SELECTION else set()
# Each probe adds its number here.
_RAN = vars(sys).setdefault("shiftline_ran", set())


def is_selected(test: str, file: str, function: str) -> bool:
    if _SELECTION is None or test in _IDS:
        return True
    files = _SELECTION["files"].items()
    return any(f"/{file}".endswith(f"/{path}") and (not names or function in names) for path, names in files)


def mark_narrowed() -> None:
    if _SELECTION is not None:
        (_FOLDER / "narrowed").touch()


def begin_test() -> float:
    end_test("", time.time())
    return time.time()


def end_test(test: str, began: float) -> None:
    """Log a test's time and probes. Code that runs outside any test, such as an import, is logged under ""."""
    if test or _RAN:
        record = {"test": test, "seconds": time.time() - began, "probes": list(_RAN)}
        _RAN.clear()
        with (_FOLDER / f"tests-{os.getpid()}.log").open("a") as log:
            log.write(json.dumps(record) + "\n")


atexit.register(end_test, "", time.time())


class _Plugin:
    def __init__(self) -> None:
        self.began = 0.0
        self.files = {name.partition("::")[0].rpartition("/")[2] for name in _IDS}
        self.files |= {path.rpartition("/")[2] for path in (_SELECTION["files"] if _SELECTION else ())}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if is_selected(item.nodeid, str(item.fspath), item.name.partition("[")[0])]

    def pytest_runtest_logstart(self) -> None:
        self.began = begin_test()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        end_test(nodeid, self.began)


class _Skipper(_Plugin):
    """Also skips unselected files, since importing them all can take longer than the selected tests do."""

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        name = collection_path.name
        return (name.endswith(".py") and name != "__init__.py" and name not in self.files) or None


def pytest_configure(config: Any) -> None:
    import pytest

    can_skip = _SELECTION is not None and int(pytest.__version__.partition(".")[0]) >= 7
    config.pluginmanager.register(_Skipper() if can_skip else _Plugin())
    vars(sys)["shiftline_under_pytest"] = True
    mark_narrowed()
    if _SELECTION and _SELECTION["stop_early"]:
        config.option.maxfail = 1
