"""Textual's private API is used in one module, and still has the shape that the module expects."""

import ast
import asyncio
import inspect
import re
import tomllib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from textual.binding import Binding
from textual.message_pump import MessagePump

import shiftline_tui
from shiftline_tui.room import textual_private

PACKAGE = Path(shiftline_tui.__file__).parent
OTHER_FILES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != Path(textual_private.__file__)]
# These belong to the standard library, which documents them.
NOT_PRIVATE = {"_exit", "_replace"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NOT_PRIVATE


def private_names(tree):
    """The private names that a class defines, or uses on `self`."""
    names = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            names.add(node.attr)
    return set(filter(is_private, names))


def test_textual_is_pinned_to_the_installed_minor_version():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (requirement,) = [name for name in project["dependencies"] if name.startswith("textual")]
    major, minor, *_ = version("textual").split(".")
    assert re.fullmatch(rf"textual>={major}\.{minor}\.\d+,<{major}\.{int(minor) + 1}", requirement)


def test_no_other_module_imports_a_private_name_or_reads_one_from_another_object():
    found = []
    for path in OTHER_FILES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                names = [node.attr]
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names = re.findall(r"\w+", ast.unparse(node))
            else:
                continue
            found += [f"{path.name}:{node.lineno} {name}" for name in names if is_private(name)]
    assert found == []


def test_no_other_class_uses_or_overrides_a_private_name_that_it_inherits_from_textual():
    textual_names = {}
    clashes = {}
    for path in OTHER_FILES:
        module = import_module(
            ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        )
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and issubclass(getattr(module, node.name), MessagePump):
                inherited = set()
                for base in getattr(module, node.name).__mro__:
                    if base.__module__.startswith("textual."):
                        if base not in textual_names:
                            textual_names[base] = private_names(ast.parse(inspect.getsource(base))) | set(vars(base))
                        inherited |= textual_names[base]
                clashes[node.name] = private_names(node) & inherited
    assert {"Room", "BoardScreen", "Menu"} <= clashes.keys()
    assert {name: names for name, names in clashes.items() if names} == {}


async def test_bindings_run_at_once_and_sequences_reach_the_terminal(monkeypatch):
    calls = []

    class Probe(textual_private.QuietCrashApp):
        BINDINGS = (Binding("a", "note('ordinary')"), Binding("b", "note('priority')", priority=True))

        def action_note(self, text):
            calls.append(text)

    app = Probe()
    async with app.run_test():
        await asyncio.wait_for(textual_private.wait_until_mounted(app.screen), 30)
        for key in "abc":
            await textual_private.run_binding(app, key)
        monkeypatch.setattr("textual.drivers.headless_driver.HeadlessDriver.write", lambda _, text: calls.append(text))
        textual_private.write_to_terminal(app, "\a")
        assert calls == ["ordinary", "priority", "\a"]


async def test_a_crash_is_kept_and_not_printed(capsys):
    class Crashing(textual_private.QuietCrashApp):
        def on_mount(self):
            raise ValueError("broken on purpose")

    app = Crashing()
    await app.run_async(headless=True)
    assert str(app.crash) == "broken on purpose"
    assert "broken on purpose" not in "".join(capsys.readouterr())
