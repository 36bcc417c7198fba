"""Code carries on after an error with `log.ignoring`. Only a condition that is no fault may pass in silence."""

import ast
import re
from pathlib import Path

from world import write

ROOT = Path(__file__).parents[1]
# A process or file that has just gone, a wait that is tried again, and the ordinary ways to stop.
NO_FAULT = {
    "_GONE", "ProcessLookupError", "PermissionError", "FileNotFoundError", "TimeoutExpired", "Timeout",
    "KeyboardInterrupt", "AlreadyRunning",
}  # fmt: skip
# `doctor` tries a hook to see whether it runs, and a client of the demo's model may hang up at any time.
# An object that git cannot read is returned as None, and the pipe of a reader that was killed cannot be flushed.
# The browser's driver has no log. A link that it cannot follow shows no template, which the card then says.
# A session that it cannot confirm is not shared, and a page that never rests is compared as it is.
EXPECTED = {
    ("driver/links.py", "Error"),
    ("driver/links.py", "TimeoutError"),
    ("driver/loading.py", "Error"),
    ("driver/loading.py", "TimeoutError"),
    ("driver/visit.py", "Error"),
    ("driver/visit.py", "TimeoutError"),
    ("doctor/__init__.py", "Blocked"),
    ("demo/server.py", "ConnectionError"),
    ("demo/server.py", "JSONDecodeError"),
    ("git/__init__.py", "EOFError"),
    ("git/repositories.py", "BrokenPipeError"),
}


def silenced_in(source):
    for node in ast.walk(ast.parse(source)):
        caught = []
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("suppress"):
            caught = node.args
        elif isinstance(node, ast.ExceptHandler) and all(isinstance(s, ast.Pass | ast.Continue) for s in node.body):
            caught = getattr(node.type, "elts", [node.type or ast.Name("BaseException")])
        yield from (ast.unparse(error).lstrip("*").rpartition(".")[2] for error in caught)


def test_no_error_is_dropped_without_a_log_line():
    assert list(silenced_in("try: f()\nexcept OSError: pass\nwith suppress(KeyError): f()")) == ["OSError", "KeyError"]
    silenced = {
        ("/".join(file.parts[-2:]), error)
        for folder in ("core", "tui")
        for file in (ROOT / folder).rglob("*.py")
        if re.search("suppress|except", source := file.read_text())
        for error in silenced_in(source)
        if error not in NO_FAULT
    }
    assert silenced == EXPECTED


def test_a_command_logs_what_it_carried_on_after_in_the_vault(world, tmp_path):
    task = "---\nid: task-1\ntitle: One\nstatus: To Do\n---\n"
    write(tmp_path / "backlog", {"config.yml": "a: [", "tasks/task-1 - One.md": task})
    world.cli("import", tmp_path / "backlog")
    assert "could not read" in (world.vault / ".shiftline/engine.log").read_text()
