"""Reads the lock files of uv, Poetry and Pipenv, and requirements files."""

import json
import re
import tomllib
from collections.abc import Iterable
from typing import Any

from shiftline.ecosystems.common.locks import Lock, Locked, checksums

REQUIREMENT = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)\s*(?P<extras>\[[\w, -]*\])?\s*(?P<versions>[<>=!~][\w.*+!<>=~, -]*?)?\s*"
    r"(?P<marker>;.*)?"
)
_HASH = re.compile(r"\s--hash[= ](\S+)")
_COMMENT = re.compile(r"(?m)(?:^|[^\S\n])#.*")
# pip decodes the file as a comment tells it to. Installers differ on whether a comment can take in the next line.
_ACTS = re.compile(r"coding[:=]|\\$")


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_uv(text: str) -> Lock:
    lock = tomllib.loads(text)
    entries = lock.pop("package", [])
    own = [entry for entry in entries if {"editable", "virtual"} & set(entry["source"])]
    direct = {edge["name"] for entry in own for edge in _uv_edges(entry)}
    packages = []
    for entry in entries:
        source = entry["source"]
        files = [*entry.get("wheels", []), *filter(None, [entry.get("sdist")])]
        package = Locked(
            entry["name"],
            "" if entry in own else entry.get("version", ""),
            " ".join(source.values()),
            set(source) == {"registry"},
            checksums(*(file.get("hash") for file in files)),
            frozenset(file.get("url") or file.get("path", "") for file in files),
            runs_code=not entry.get("wheels"),
            terms=""
            if entry in own
            else str(sorted({(edge["name"], edge.get("marker", "")) for edge in _uv_edges(entry)})),
            indirect=entry["name"] not in direct and entry not in own,
        )
        if package.source != ".":
            packages.append(package)
    lock.pop("revision", None)
    return Lock(packages, lock, can_be_vetted=True)


def read_poetry(text: str) -> Lock:
    lock = tomllib.loads(text)
    packages = []
    for entry in lock.get("package", []):
        source = entry.get("source", {})
        files = entry.get("files") or lock["metadata"].get("files", {}).get(entry["name"], [])
        packages.append(
            Locked(
                normalized(entry["name"]),
                "" if source.get("type") == "directory" else entry["version"],
                " ".join(filter(None, [source.get("url"), source.get("resolved_reference")])),
                source.get("type", "legacy") == "legacy",
                checksums(*(file["hash"] for file in files)),
                runs_code=not any(file["file"].endswith(".whl") for file in files),
                terms=" ".join(sorted(entry.get("dependencies", {}))),
            )
        )
    return Lock(packages)


def read_pipenv(text: str) -> Lock:
    lock = json.loads(text)
    meta = lock.pop("_meta")
    indexes = {source["name"]: source["url"] for source in meta.get("sources", [])}
    packages = []
    for name, entry in (pair for group in lock.values() for pair in group.items()):
        elsewhere = [str(entry[key]) for key in ("git", "hg", "svn", "bzr", "file", "path", "ref") if key in entry]
        index = indexes.get(entry["index"], entry["index"]) if "index" in entry else next(iter(indexes.values()), "")
        version = entry.get("version", "").removeprefix("==")
        hashes = checksums(*entry.get("hashes", []))
        source, terms = " ".join(elsewhere) or index, str([entry.get("markers"), entry.get("extras")])
        packages.append(Locked(normalized(name), version, source, not elsewhere, hashes, terms=terms))
    return Lock(packages, [meta.get("sources"), meta.get("requires")])


def read_requirements(text: str) -> Lock:
    """A requirement that is not pinned has its range as its version. Options and addresses are settings."""
    text = "\n".join(text.splitlines())
    packages, settings = [], list(filter(_ACTS.search, _COMMENT.findall(text)))
    for line in _COMMENT.sub("", text).replace("\\\n", "").split("\n"):
        found = REQUIREMENT.fullmatch(_HASH.sub("", line).strip())
        if found and "--" not in found[0] and not found["name"].endswith((".whl", ".zip", ".gz")):
            name, versions = normalized(found["name"]), (found["versions"] or "any version").strip()
            version = versions[2:].strip() if re.fullmatch(r"==\s*[\w.+!-]+", versions) else versions
            packages.append(Locked(name, version, checksums=checksums(*_HASH.findall(line))))
            if found["extras"] or found["marker"]:
                settings.append(f"{name}{found['extras'] or ''}{found['marker'] or ''}")
        elif line.strip():
            settings.append(line.strip())
    return Lock(packages, settings or None, can_be_vetted=True)


def _uv_edges(entry: dict[str, Any]) -> Iterable[dict[str, Any]]:
    groups = [*entry.get("optional-dependencies", {}).values(), *entry.get("dev-dependencies", {}).values()]
    return (edge for group in [entry.get("dependencies", []), *groups] for edge in group)
