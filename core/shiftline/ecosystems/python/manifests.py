"""Reads `setup.cfg`, and adds or updates packages in a manifest that no package manager edits."""

import configparser
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from shiftline.ecosystems.common.packages import ADD_BY_HAND, CannotAdd, Package
from shiftline.ecosystems.python import requirement
from shiftline.ecosystems.python.locks import normalized

_LISTED = re.compile(
    r"(?P<start>\ufeff?\s*(?P<name>\w[\w.-]*)(\[[^]]*\])?)([ ,]*[<>=!~]=* *[\w.*+!]+)*(?=[ \t]*([;#\r\n]|$))"
)
_DEV_GROUPS = ("dev", "test", "tests", "testing")


def with_packages(path: str, text: str, packages: list[Package], setup: str) -> str | None:
    if posixpath.basename(path) == "pyproject.toml":
        return _with_project_packages(text, packages, setup)
    if fnmatch(path, "*requirements*.txt") and "--hash" not in text and "\0" not in text:
        return _with_requirements(text, packages)
    return None


def _with_requirements(text: str, packages: Sequence[Package]) -> str:
    ending = "\r\n" if "\r\n" in text else "\n"
    for package in packages:
        lines = text.splitlines(keepends=True)
        if _update(lines, package):
            text = "".join(lines)
        else:
            text += (
                (ending if text and not text.endswith("\n") else "")
                + requirement(package.name, package.version)
                + ending
            )
    return text


def _update(entries: list[Any], package: Package) -> bool:
    """Give the package its new version wherever `entries` list it, and keep the rest. Returns whether any does."""
    is_listed = False
    for index, entry in enumerate(entries):
        found = _LISTED.match(entry) if isinstance(entry, str) else None
        if found and normalized(found["name"]) == normalized(package.name):
            if not package.version:
                raise CannotAdd(f"{package.manifest} lists {package.name} already. To update it, give a version.")
            entries[index] = requirement(found["start"], package.version) + entry[found.end() :]
            is_listed = True
    return is_listed


def _with_project_packages(text: str, packages: Sequence[Package], setup: str) -> str:
    """Add packages to pyproject.toml. A development package goes into the extra or group that set-up installs."""
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise CannotAdd(f"{packages[0].manifest} cannot be read ({error}). {ADD_BY_HAND}") from None
    project = document.get("project", {})
    tables = [project.get("optional-dependencies", {}), document.get("dependency-groups", {})]
    groups = [table[name] for table in tables for name in _DEV_GROUPS if name in table and name in setup]
    lists = [project.get("dependencies", []), *(entries for table in tables for entries in table.values())]
    for package in packages:
        if [entries for entries in lists if _update(entries, package)]:
            continue
        line = requirement(package.name, package.version)
        if package.dev and groups:
            groups[0].append(line)
        elif not package.dev and project and "dependencies" not in project.get("dynamic", []):
            project.setdefault("dependencies", []).append(line)
        else:
            raise CannotAdd(f"{package.manifest} has no list that {package.name} belongs in. {ADD_BY_HAND}")
    return tomlkit.dumps(document)


def read_ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="")
    parser.read_string(text)
    return {name: {key: value.split() for key, value in parser[name].items()} for name in parser.sections()}
