"""Narrows a run to the selected tests, and tells the tracer which test is running.

It is a plugin for pytest, and `sitecustomize` applies it to unittest. The product's Python may be old.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_SELECTION = json.loads((_FOLDER / "selection.txt").read_text())
_IDS = set(_SELECTION["tests"]) if _SELECTION else set()
# The tracer needs Python 3.8.
now_running = __import__("shiftline_trace").now_running if sys.version_info >= (3, 8) else lambda **caller: None


def is_selected(test: str, file: str, function: str) -> bool:
    if _SELECTION is None or test in _IDS:
        return True
    files = _SELECTION["files"].items()
    return any(f"/{file}".endswith(f"/{path}") and (not names or function in names) for path, names in files)


def mark_narrowed() -> None:
    if _SELECTION is not None:
        (_FOLDER / "narrowed").touch()


class _Plugin:
    def __init__(self) -> None:
        self.test = ""
        self.files = {name.partition("::")[0].rpartition("/")[2] for name in _IDS}
        self.files |= {path.rpartition("/")[2] for path in (_SELECTION["files"] if _SELECTION else ())}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if is_selected(item.nodeid, str(item.fspath), item.name.partition("[")[0])]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.test = nodeid
        now_running(test=nodeid)

    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Iterator[None]:
        """A fixture that is set up once serves more tests than the one that asks for it first."""
        is_shared = fixturedef.scope != "function"
        if is_shared:
            now_running(**{"file": str(request.node.fspath)} if fixturedef.scope in ("class", "module") else {})
        yield
        if is_shared:
            now_running(test=self.test)

    vars(pytest_fixture_setup)["pytest_impl"] = {"hookwrapper": True}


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
