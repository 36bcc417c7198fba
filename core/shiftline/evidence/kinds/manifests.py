"""A manifest holds many things. This tells a new package or check setting from a new version number."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from shiftline.config import flattened
from shiftline.repo.diff import File

_PACKAGES = re.compile(r"(?i)dependenc|requires|require\b|extras|overrides|resolutions|tool\.uv\.|\bsource\b|^patch\.")
_DESCRIBES = re.compile(
    r"(?i)(project\.|tool\.poetry\.|package\.|metadata\.|options\.|tool\.flit\.metadata\.)?"
    r"(version|(long_)?description\w*|summary|readme|licen[cs]e\S*|authors?\S*|maintainers?\S*|contributors|keywords"
    r"|classifiers?|(project_)?urls?|home.?page|repository|documentation|bugs|funding|categories|download_url"
    r"|requires.python|python_requires|engines)(\..*)?"
    r"|(egg_info|bumpversion|tool\.(bumpversion|towncrier))\b.*"
)
_SETUP_PACKAGES = re.compile(r"_requires?\b(?<!python_requires)")
_SETUP_DESCRIBES = re.compile(
    r"""\s*((version|\w*description\w*|url|author\w*|maintainer\w*|license|keywords|python_requires)\s*=\s*['"][^'"]*['"]"""
    r"""|['"][^'"]* :: [^'"]*['"]),?\s*"""
)


def manifest_parts(file: File) -> tuple[list[str], list[str]] | None:
    """The keys that changed among its packages, and among its other settings. None if it is no such file."""
    name = PurePosixPath(file.path).name
    if len(file.paths) > 1 or (name not in _READERS and name != "setup.py"):
        return None
    if name == "setup.py":
        return _setup_parts(file)
    try:
        before, after = (flattened(_READERS[name](side.text)) if side else {} for side in (file.old, file.new))
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return ["which cannot be read"], ["which cannot be read"]
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    changed = [key for key in changed if not _DESCRIBES.fullmatch(key)]
    packages = [key for key in changed if _PACKAGES.search(key) and not re.search("pytest.ini|tool:|^scripts", key)]
    return packages, [key for key in changed if key not in packages]


def _setup_parts(file: File) -> tuple[list[str], list[str]]:
    packages, settings = list[str](), list[str]()
    for hunk in file.hunks:
        lines = [line for sign in "+-" for line in file.code(hunk, sign) if not _SETUP_DESCRIBES.fullmatch(line)]
        if lines and not file.only_comments(hunk):
            named = any(_SETUP_PACKAGES.search(row.text) for row in hunk.rows)
            pinned = any(re.search(r"""['"][\w.-]+ ?[<>~=]=? ?\d""", line) for line in lines)
            (packages if named or pinned else settings).append(f"line {hunk.line}")
    return packages, settings


def _ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="")
    parser.read_string(text)
    return {name: {key: value.split() for key, value in parser[name].items()} for name in parser.sections()}


_READERS: dict[str, Callable[[str], dict[str, Any]]] = {
    "pyproject.toml": tomllib.loads,
    "Cargo.toml": tomllib.loads,
    "package.json": json.loads,
    "composer.json": json.loads,
    "setup.cfg": _ini,
}
