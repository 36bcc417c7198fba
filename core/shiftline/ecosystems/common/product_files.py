"""The product's committed files, as text and as parsed manifests."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

from shiftline.shell.paths import join, upwards


class ProductFiles:
    """Paths start at the repository's root. `problems` names each file that could not be parsed."""

    def __init__(self, paths: Iterable[str], load: Callable[[str], bytes]) -> None:
        self.paths = list(paths)
        self.problems: list[str] = []
        self._known = set(self.paths)
        self._load = load
        self._texts: dict[str, str] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._known

    def matching(self, pattern: str, folder: str = "") -> list[str]:
        """The paths under `folder` that match a regular expression, relative to that folder."""
        prefix = f"{folder}/" if folder else ""
        inside = (path.removeprefix(prefix) for path in self.paths if path.startswith(prefix))
        return list(filter(re.compile(pattern).fullmatch, inside))

    def nearest(self, folder: str, *names: str) -> str | None:
        """The path of the first of these files in `folder`, or else in the closest folder above it."""
        candidates = (join(parent, name) for parent in upwards(folder) for name in names)
        return next((path for path in candidates if path in self), None)

    def text(self, path: str) -> str:
        if path in self and path not in self._texts:
            self._texts[path] = self._load(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        return self._texts.get(path, "")

    def toml(self, path: str) -> dict[str, Any]:
        return self._parsed(path, "TOML", tomllib.loads)

    def json(self, path: str) -> dict[str, Any]:
        return self._parsed(path, "JSON", json.loads)

    def yaml(self, path: str) -> dict[str, Any]:
        # The base loader keeps every value as text, so `on` is not true and version 3.10 is not 3.1.
        return self._parsed(path, "YAML", lambda text: yaml.load(text, yaml.BaseLoader))

    def is_ignored(self, path: str) -> bool:
        for folder in upwards(posixpath.dirname(path)):
            try:
                rules = GitIgnoreSpec.from_lines(self.text(join(folder, ".gitignore")).splitlines())
            except (ValueError, re.error) as error:
                self.report(join(folder, ".gitignore"), "a list of patterns", error)
                continue
            verdict = rules.check_file(posixpath.relpath(path, folder or ".")).include
            if verdict is not None:
                return verdict
        return False

    def report(self, path: str, expected: str, error: Exception) -> None:
        cause = " ".join(str(error).split())[:120]
        problem = f"{path} was skipped, because it cannot be read as UTF-8 {expected}: {cause}"
        if problem not in self.problems:
            self.problems.append(problem)

    def _parsed(self, path: str, language: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            return table(parse(self.text(path))) if path in self else {}
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            self.report(path, language, error)
            return {}


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping at these keys of a parsed file, or an empty one where the file holds anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    """`value` as a list, for a field that a file may give either alone or as a list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def strings(value: Any) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]
