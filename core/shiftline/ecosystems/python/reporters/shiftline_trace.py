"""Records which lines of the watched files run, and which tests enter each of their functions.

Python 3.12 and later report this themselves. An older one compiles those files with a mark before each statement, in
memory alone. Either way no other file runs any slower, and the product's own coverage tool is not disturbed.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
import traceback
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_LIST = _FOLDER / "watched.txt"
_WATCHED = set(json.loads(_LIST.read_text())) if _LIST.exists() else set()
# Tests may replace these.
_OPEN, _WRITE, _CLOSE = os.open, os.write, os.close
_WHOLE_FILE = (0, 0)
_TOOL = 4
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def _log(record: dict[str, Any]) -> None:
    try:
        file = _OPEN(f"{_FOLDER}/trace-{os.getpid()}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    except OSError:
        return
    _WRITE(file, f"{json.dumps(record)}\n".encode())
    _CLOSE(file)


class _Lines(dict):  # type: ignore[type-arg]
    """Looking a line up logs it, the first time."""

    def __missing__(self, place: tuple[str, int]) -> None:
        self[place] = None
        _log({"path": place[0], "line": place[1]})


class _Entries(dict):  # type: ignore[type-arg]
    """Looking a function up logs it, once for each test. `caller` is empty outside any test."""

    caller: dict[str, str] = {}

    def __missing__(self, place: tuple[str, int, int]) -> None:
        self[place] = None
        _log({"path": place[0], "span": place[1:], "by": {} if _is_importing() else self.caller})


def _is_importing() -> bool:
    """What a module works out as it is imported serves every later test too."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in frames)


_LINES, _ENTRIES = _Lines(), _Entries()


def now_running(**caller: str) -> None:
    """Say what runs from now on: a `test` by its id, the shared set-up of a test `file`, or neither."""
    _ENTRIES.caller = caller
    _ENTRIES.clear()
    if _WATCHED and "django.test.signals" in sys.modules:
        sys.modules["django.test.signals"].template_rendered.connect(_on_template)


def _on_template(template: Any, **_: Any) -> None:
    if path := _watched(str(getattr(template.origin, "name", ""))):
        _ENTRIES[(path, *_WHOLE_FILE)]


@lru_cache(maxsize=None)  # noqa: UP033
def _watched(name: str) -> str:
    path = os.path.abspath(name)  # noqa: PTH100
    return path if path in _WATCHED else ""


def _bodies(path: str, tree: ast.AST) -> dict[Any, tuple[str, int, int]]:
    """The lines of each function's body. They are logged, so that a function which no test enters is known."""
    functions = (node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS))
    found = {node: (path, node.body[0].lineno, node.end_lineno or 0) for node in functions}
    found = {node: place for node, place in found.items() if place[1] > node.lineno}
    for place in found.values():
        _log({"path": path, "span": place[1:]})
    return found


def _monitor(monitoring: Any) -> None:
    events, source = monitoring.events, {path: Path(path).read_bytes() for path in _WATCHED if path.endswith(".py")}

    @lru_cache(maxsize=None)  # noqa: UP033
    def functions(path: str) -> dict[tuple[str, int], tuple[str, int, int]]:
        bodies = _bodies(path, ast.parse(source[path])).items()
        return {(node.name, min(part.lineno for part in (node, *node.decorator_list))): place for node, place in bodies}

    def on_start(code: Any, _offset: int) -> Any:
        if (path := _watched(code.co_filename)) not in source:
            return monitoring.DISABLE
        if not monitoring.get_local_events(_TOOL, code):
            monitoring.set_local_events(_TOOL, code, events.LINE)
        place = functions(path).get((code.co_name, code.co_firstlineno))
        return _ENTRIES[place] if place else monitoring.DISABLE

    def on_line(code: Any, line: int) -> Any:
        _LINES[_watched(code.co_filename), line]
        return monitoring.DISABLE

    if source and monitoring.get_tool(_TOOL) is None:
        monitoring.use_tool_id(_TOOL, "shiftline")
        monitoring.register_callback(_TOOL, events.PY_START, on_start)
        monitoring.register_callback(_TOOL, events.LINE, on_line)
        monitoring.set_events(_TOOL, events.PY_START)


def _marked(path: str, tree: ast.AST) -> Any:
    def mark(name: str, place: object, beside: ast.AST) -> ast.stmt:
        statement = ast.parse(f"{name}[{place!r}]").body[0]
        for part in ast.walk(statement):
            ast.copy_location(part, beside)
        return statement

    bodies = _bodies(path, tree)
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(statements := getattr(node, field, None), list) and statements:
                marked: list[ast.stmt] = []
                for statement in statements:
                    # Nothing may come before a docstring, or before an import from __future__.
                    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                    if not (is_text or isinstance(statement, ast.ImportFrom)):
                        marked.append(mark("_shiftline_lines", (path, statement.lineno), statement))
                    marked.append(statement)
                setattr(node, field, marked)
    for function, place in bodies.items():
        start = int(ast.get_docstring(function) is not None)
        function.body.insert(start, mark("_shiftline_entries", place, function.body[0]))
    return tree


def _mark_on_import() -> None:
    original = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        if not (path := _watched(loader.path)):
            return original(loader, name)
        return compile(_marked(path, ast.parse(loader.get_data(path), path)), loader.path, "exec", dont_inherit=True)

    if script := _watched(next(iter(getattr(sys, "argv", ())), "")):
        # Python compiles a script itself, so nothing is known of it.
        _ENTRIES[(script, *_WHOLE_FILE)]
    vars(builtins).update(_shiftline_lines=_LINES, _shiftline_entries=_ENTRIES)
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


if hasattr(sys, "monitoring"):
    _monitor(sys.monitoring)
elif _WATCHED:
    _mark_on_import()
