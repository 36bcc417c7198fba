"""The commands behind a call of tox or pre-commit."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftline.ecosystems.common.product_files import ProductFiles, items, strings, table
from shiftline.ecosystems.python.tox import tox_calls
from shiftline.shell.calls import Call

# Hooks rewrite files and fetch their own tools, so each is replaced by the tool's read-only form.
_HOOKS = {"ruff": "ruff check", "ruff-check": "ruff check", "ruff-format": "ruff format", "black": "black ."}


def follow(files: ProductFiles, call: Call) -> list[Call] | None:
    if call.program == "tox":
        return tox_calls(files, call)
    if call.program in ("pre-commit", "prek") and call.subcommand == "run":
        return list(_hooks(files, call))
    return None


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
