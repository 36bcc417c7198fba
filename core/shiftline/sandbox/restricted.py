"""Files in system folders that not everyone may read. An operator who is root, or in their group, could read them."""

import json
import os
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.log import ignoring, log

# The other system folders hold only what the distribution's packages put there.
SEARCHED = (Path("/etc"), Path("/opt"), Path("/usr/local"))
_SHORTEST_REUSE_SECONDS = 60
_REUSE_PER_SECOND_OF_SEARCH = 100
# Each hidden path is a mount in every sandbox, so a folder with this many is hidden whole.
_CROWDED = 100

_searches: dict[Path, tuple[float, list[str]]] = {}


def restricted_paths(state: Path, allowed: Sequence[Path]) -> list[Path]:
    """What a sandbox must hide. Nothing inside the `allowed` folders is listed."""
    found = [Path(name) for folder in SEARCHED for name in _recent_search(state, folder)]
    real = [folder.resolve() for folder in allowed]
    hidden = [path for path in found if not any(map(path.is_relative_to, real))]
    return [path for path in _grouped(hidden) if os.access(path, os.R_OK) and not path.is_symlink()]


def _recent_search(state: Path, folder: Path) -> list[str]:
    """The cached result of `_search`, shared between processes. A slower search is cached for longer."""
    record = state / "restricted" / f"{str(folder).replace('/', '-')}.json"
    if folder not in _searches and record.exists():
        with ignoring(ValueError, doing=f"read {record}"):
            expires, names = json.loads(record.read_text())
            _searches[folder] = (expires, names)
    if folder not in _searches or _searches[folder][0] < time.time():
        started = time.monotonic()
        names = _search(folder)
        reuse = max(_SHORTEST_REUSE_SECONDS, (time.monotonic() - started) * _REUSE_PER_SECOND_OF_SEARCH)
        _searches[folder] = (time.time() + reuse, names)
        with ignoring(OSError, doing=f"write {record}"):
            replace_file(record, json.dumps(_searches[folder]).encode())
    return _searches[folder][1]


def _search(folder: Path) -> list[str]:
    """The paths in `folder` that not everyone may read. Errors about folders that cannot be entered are harmless."""
    closed = ("(", "!", "-perm", "-004", "-o", "-type", "d", "!", "-perm", "-001", ")")
    command = ["find", str(folder), "!", "-type", "l", *closed, "-print0", "-prune"]
    listed = subprocess.run(command, capture_output=True, env={"PATH": os.defpath})
    if listed.returncode:
        log.debug("part of %s could not be searched: %s", folder, listed.stderr[:200].decode(errors="replace"))
    return [os.fsdecode(name) for name in listed.stdout.split(b"\0") if name]


def _grouped(paths: list[Path]) -> list[Path]:
    while len(paths) >= _CROWDED:
        counts = Counter(parent for path in paths for parent in path.parents)
        crowded = [
            folder
            for folder, count in counts.items()
            if count >= _CROWDED and any(root in folder.parents for root in SEARCHED)
        ]
        if not crowded:
            break
        deepest = max(crowded, key=lambda folder: len(folder.parts))
        paths = [deepest, *(path for path in paths if not path.is_relative_to(deepest))]
    return paths
