"""Asks pip about a package, for every Python package manager. A lock file names the index where it is not pip's."""

import json
import re
import shlex
from collections import defaultdict
from pathlib import Path

from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Answer, DryRun, Registry, Release
from shiftline.ecosystems.python.locks import normalized

_FROM_SOURCE = "no.binary"
_CHOOSES_INDEX = r"\s-[if]\s|--[\w-]*(index|find-links)|\b(PIP|UV)_\w*(INDEX|FIND_LINKS|CONFIG)\w*=|pip3? config"
_UV_HAS_INDEX = "env | grep -q '^UV_.*INDEX' || grep -qs index uv.toml ~/.config/uv/uv.toml pyproject.toml"


def registry() -> Registry:
    return Registry(_ask, _read)


def dry_run() -> DryRun:
    return DryRun(_ask_dry_run, _read_dry_run)


def _ask(package: Locked, setup: str) -> str:
    script = f'{_through_pip("files", normalized(package.name), package.source)} >"$ANSWER/files.json"'
    says_so = f"git grep -qi {_FROM_SOURCE} -- ':/*.toml' ':/*requirements*' || env | grep -qi {_FROM_SOURCE}"
    from_source = "true" if re.search(_FROM_SOURCE, setup, re.IGNORECASE) else says_so
    return f'{script} && if {from_source}; then touch "$ANSWER/from-source"; fi'


def _read(answer: Answer) -> dict[str, Release]:
    by_version = defaultdict(list)
    for file in json.loads(answer["files.json"]):
        by_version[file["version"]].append(file)
    releases = {}
    for version, files in by_version.items():
        dates = [file.get("upload-time") or "" for file in files]
        digests = [{f"{name}:{digest}" for name, digest in file["hashes"].items()} for file in files]
        built = frozenset().union(*(own for file, own in zip(files, digests, strict=True) if file["built"]))
        releases[version] = Release(
            published=max(dates) if all(dates) else "",
            withdrawn=any(file.get("yanked") for file in files),
            checksums=frozenset().union(*digests),
            addresses=frozenset(file["url"] for file in files),
            sources=frozenset(file["index"] for file in files),
            runs_code=not built or "from-source" in answer,
            built=built,
        )
    return releases


def _ask_dry_run(name: str, setup: str) -> str:
    """pip resolves the file from wheels alone. Its answer is of no use if set-up would ask another index."""
    differs = "true" if re.search(_CHOOSES_INDEX, setup) else _UV_HAS_INDEX if "uv" in setup else "false"
    install = _through_pip("pip", "install", "-q", "--dry-run", "--ignore-installed", "--only-binary=:all:", "-r", name)
    return f"""if {differs}; then echo 'Set-up chooses an index that pip is not configured for.'; false
        else PIP_BREAK_SYSTEM_PACKAGES=1 {install} --report "$ANSWER/report.json"; fi"""


def _read_dry_run(answer: Answer) -> list[Locked]:
    packages = []
    for entry in json.loads(answer["report.json"])["install"]:
        if "dir_info" not in entry["download_info"]:
            digest = entry["download_info"].get("archive_info", {}).get("hash", "unknown").replace("=", ":")
            name, version = normalized(entry["metadata"]["name"]), entry["metadata"]["version"]
            packages.append(Locked(name, version, checksums=frozenset([digest])))
    return packages


def _through_pip(*arguments: str) -> str:
    source = (Path(__file__).with_name("pip_hook") / "ask_index.py").read_text()
    python = '"$(ls -d .venv/bin/python "$PRODUCT"/.venv/bin/python 2>/dev/null | head -n 1 | grep . || echo python3)"'
    certificates = '${SSL_CERT_FILE:+"PIP_CERT=${PIP_CERT:-$SSL_CERT_FILE}"}'
    return f"env {certificates} {python} -I -c {shlex.join([source, *arguments])}"
