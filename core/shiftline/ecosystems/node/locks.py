"""Reads the lock files of npm, pnpm and Yarn."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from shiftline.ecosystems.common.locks import Lock, Locked, checksums
from shiftline.ecosystems.node import IN_BERRY_LOCK

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_FOLDER = "node_modules/"


def read_npm(text: str) -> Lock:
    lock = json.loads(text)
    entries = lock["packages"] if "packages" in lock else dict(_nested(lock.get("dependencies", {}), ""))
    own = {path: entry for path, entry in entries.items() if _FOLDER not in path}
    direct = {
        f"{folder}/{_FOLDER}{name}".lstrip("/")
        for path, entry in own.items()
        for group in _GROUPS
        for name in entry.get(group, {})
        for folder in (path, "")
    }
    packages = []
    for path, entry in entries.items():
        if path not in own:
            name = path.rpartition(_FOLDER)[2]
            version = "" if entry.get("link") else entry.get("version", "")
            package = _package(name, version, entry.get("resolved"), entry.get("integrity"), entry.get("name", name))
            terms = json.dumps([entry.get(key) for key in ("dependencies", "bin", "os", "cpu", "dev")], sort_keys=True)
            runs_code, is_indirect = bool(entry.get("hasInstallScript")), bool(own) and path not in direct
            packages.append(package._replace(runs_code=runs_code, terms=terms, indirect=is_indirect))
    return Lock(packages, can_be_vetted=True)


def read_pnpm(text: str) -> Lock:
    # Later versions put the package manager's own packages in a document before the product's.
    *earlier, lock = yaml.load_all(text, _loader())
    importers = lock.get("importers", {".": lock}).values()
    direct = {
        (name, _without_peers(entry["version"] if isinstance(entry, dict) else entry))
        for importer in importers
        for name, entry in _edges(importer)
    }
    packages = []
    for key, entry in lock.get("packages", {}).items():
        name, version = _split(key.removeprefix("/"), "/" if lock["lockfileVersion"].startswith("5") else "@")
        resolution = entry.get("resolution", {})
        address = " ".join(str(value) for key, value in resolution.items() if key != "integrity")
        package = _package(name, _without_peers(version), address, resolution.get("integrity"), entry.get("name", name))
        is_indirect = (name, package.version) not in direct
        packages.append(package._replace(runs_code=entry.get("requiresBuild") == "true", indirect=is_indirect))
    users = [*lock.get("packages", {}).values(), *lock.get("snapshots", {}).values()]
    edges = {(name, _without_peers(to)) for user in users for name, to in _edges(user, _GROUPS[:3])}
    # An edge may lead to another package or to a folder, under the name that its user asks for.
    packages += [Locked(name, "", to, False) for name, to in sorted(direct | edges) if not _VERSION.fullmatch(to)]
    mirrored = {"importers", "packages", "snapshots", "specifiers", "catalogs", "time", *_GROUPS}
    settings = {key: value for key, value in lock.items() if key not in mirrored}
    return Lock(packages, [earlier, settings], can_be_vetted=True)


def read_yarn(text: str) -> Lock:
    is_berry = IN_BERRY_LOCK in text
    if not is_berry:
        # The first format becomes YAML once each heading is quoted whole and each field has a colon.
        text = re.sub(r"(?m)^([^\s#].*):$", lambda found: json.dumps(found[1].replace('"', "")) + ":", text)
        text = re.sub(r'(?m)^( +(?:"[^"]+"|[^\s":]+)) +(\S.*)$', lambda found: _field(found[1], found[2]), text)
    packages: list[Locked] = []
    entries = yaml.load(text, _loader()) or {}
    entries.pop("__metadata", None)
    for heading, entry in entries.items():
        for name, wanted in (_split(pattern.strip()) for pattern in heading.split(",")):
            if is_berry:
                packages += _berry_package(name, entry)
            else:
                alias = _split(wanted.removeprefix("npm:"))[0] if re.match(r"npm:.+@", wanted) else name
                address, _, digest = entry.get("resolved", "").partition("#")
                package = _package(name, entry["version"], address, entry.get("integrity"), alias)
                packages.append(package if package.in_registry else package._replace(checksums=checksums(digest)))
    # Later versions of Yarn have checksums of their own, which no registry can confirm.
    return Lock(packages, can_be_vetted=not is_berry)


def _field(key: str, value: str) -> str:
    return f"{key}: {value if value.startswith(chr(34)) else json.dumps(value)}"


def _berry_package(name: str, entry: dict[str, Any]) -> Iterator[Locked]:
    real_name, reference = _split(entry["resolution"])
    if (real_name, reference) == (name, f"npm:{entry['version']}"):
        yield Locked(name, entry["version"], checksums=checksums(entry.get("checksum")))
    elif not reference.startswith("workspace:"):
        yield Locked(name, entry["version"], entry["resolution"], False, checksums(entry.get("checksum")))


def _package(name: str, version: str, address: str | None, integrity: str | None, real_name: str) -> Locked:
    """A package is from a registry only if its address is the one that its name and version give."""
    ending = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    if real_name != name:
        return Locked(name, version, f"an alias of {real_name} {address or ''}".strip(), False, checksums(integrity))
    is_usual = not address or (address.endswith(ending) and bool(re.fullmatch(r"https?://[^?#\s]+", address)))
    if is_usual and _VERSION.fullmatch(version):
        return Locked(name, version, (address or "").removesuffix(ending), True, checksums(integrity))
    return Locked(name, version, address or version, False, checksums(integrity))


def _nested(dependencies: dict[str, Any], parent: str) -> Iterator[tuple[str, Any]]:
    """The entries of npm's first format, by the paths that later formats use."""
    for name, entry in dependencies.items():
        yield f"{parent}{_FOLDER}{name}", entry
        yield from _nested(entry.get("dependencies", {}), f"{parent}{_FOLDER}{name}/")


def _edges(entry: dict[str, Any], groups: tuple[str, ...] = _GROUPS) -> Iterator[tuple[str, Any]]:
    return (edge for group in groups for edge in entry.get(group, {}).items())


def _split(key: str, separator: str = "@") -> tuple[str, str]:
    """A package's name, which may have a scope, and what follows it."""
    found = re.fullmatch(rf"((?:@[^/]+/)?[^{separator}]+){separator}?(.*)", key)
    return (found[1], found[2]) if found else (key, "")


def _without_peers(version: str) -> str:
    """pnpm adds the versions of a package's peers, and a patch's hash, which its settings also hold."""
    return re.sub(r"^(\d[^_]*)_.*", r"\1", version.partition("(")[0])


def _loader() -> Any:
    """A loader that leaves every value as text, so that the version 1.10 is not read as a number."""
    return getattr(yaml, "CBaseLoader", yaml.BaseLoader)
