"""Follows a command through make, tox, pre-commit and the product's shell scripts to the tools that it runs."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftline.shell.calls import Call, parse
from shiftline.ecosystems.common.product_files import ProductFiles, items, join, strings, table
from shiftline.discovery.make import make_calls
from shiftline.ecosystems.python.tox import tox_calls

_DEEPEST = 5
# Hooks rewrite files and fetch their own tools, so each is replaced by the tool's read-only form.
_HOOKS = {"ruff": "ruff check", "ruff-check": "ruff check", "ruff-format": "ruff format", "black": "black ."}
_SHELLS = ("sh", "bash", "zsh")


def followed(files: ProductFiles, call: Call, depth: int = 0) -> Iterator[Call]:
    """The commands that this one comes down to. One that cannot be followed is given as it is."""
    inner = _inner(files, call) if depth < _DEEPEST else []
    if not inner:
        yield call
    for command in inner:
        yield from followed(files, command, depth + 1)


def _inner(files: ProductFiles, call: Call) -> list[Call]:
    if call.program == "make":
        return make_calls(files, call)
    if call.program == "tox":
        return tox_calls(files, call)
    if call.program in ("pre-commit", "prek") and call.subcommand == "run":
        return list(_hooks(files, call))
    if call.program in _SHELLS and "-c" in call.args:
        return parse(call.subcommand, call)
    path = join(call.folder, call.subcommand if call.program in _SHELLS else call.words[0])
    if call.program not in ("gradlew", "mvnw") and path in files:
        script = files.text(path)
        if call.program in _SHELLS or path.endswith(".sh") or re.match(r"#!.*\b(ba|z)?sh\b", script):
            return parse(script, call)
    return []


def _hooks(files: ProductFiles, call: Call) -> Iterator[Call]:
    others = []
    for repository in map(table, items(files.yaml(".pre-commit-config.yaml").get("repos"))):
        for hook in map(table, items(repository.get("hooks"))):
            name = str(hook.get("id"))
            if name not in _HOOKS or strings(hook.get("stages")) == ["manual"]:
                others.append(name)
                continue
            tool = _HOOKS[name].split()[0]
            if version := _hook_version(files, str(repository.get("rev", ""))):
                yield replace(call, words=("pip", "install", f"{tool}=={version}"), launcher=())
            yield replace(call, words=tuple(_HOOKS[name].split()), launcher=())
    if others:
        yield replace(call, words=("pre-commit", "run", *others))


def _hook_version(files: ProductFiles, revision: str) -> str:
    """A revision is a version, or a commit with the version in a comment beside it."""
    frozen = re.search(rf"{re.escape(revision)}\S*\s+# frozen: (\S+)", files.text(".pre-commit-config.yaml"))
    version = re.fullmatch(r"v?(\d+\.[\d.]+)", frozen[1] if frozen else revision)
    return version[1] if version else ""
