"""Programs from conda-forge, installed once for each user and shared by all their vaults.

A prefix is a folder with its own `bin` and `lib`. It never changes once it is installed. Every use is noted in
`used/`, since no vault knows what the others need.
"""

import hashlib
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from shiftline.disk import raise_if_disk_full, remove_tree, replace_file
from shiftline.errors import SharedFailure
from shiftline.log import ignoring
from shiftline.sandbox.live_output import LiveOutput
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.old_folders import DAY, remove_old
from shiftline.sandbox.process import run_bounded
from shiftline.secrets import Secrets, without_login

# The list of a prefix's packages. It is written last, so a prefix without it is unfinished.
_RECEIPT = "shiftline-packages.txt"
_INSTALL_SECONDS = 3600
_UNUSED_DAYS = 30
# The downloads of all prefixes, where `conda.py` keeps them.
_CACHE = "cache"


class NotInstalled(SharedFailure):
    """Packages could not be installed."""


def prefix_of(specs: Sequence[str]) -> Path:
    """Where these conda specs, such as `postgresql=16`, are or would be installed."""
    digest = hashlib.sha256(repr((platform.machine(), sorted(specs))).encode()).hexdigest()[:10]
    return _store() / f"{re.sub(r'[^A-Za-z0-9.]+', '-', specs[0])[:40].strip('-')}-{digest}"


def packages_in(prefix: Path) -> list[str]:
    """Each package of a prefix, as `name version build`. There are none until the install has finished."""
    try:
        return (prefix / _RECEIPT).read_text().splitlines()
    except FileNotFoundError:
        return []


def installed_prefix(specs: Sequence[str], secrets: Secrets, cancelled: Callable[[], bool] = lambda: False) -> Path:
    """The prefix that holds these conda specs. It is installed first if need be, or `NotInstalled` is raised."""
    prefix = prefix_of(specs)
    _note_use(prefix, cancelled)
    if not (prefix / _RECEIPT).exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with holding(named_lock(prefix.parent, prefix.name), cancelled):
            if not (prefix / _RECEIPT).exists():
                _note_use(prefix.parent / _CACHE, cancelled)
                _install(specs, prefix, secrets, cancelled)
    return prefix


def remove_unused_prefixes(wanted: Iterable[Sequence[str]]) -> None:
    """Remove the prefixes and downloads that no vault has used for a month, except those for the `wanted` specs."""
    store = _store()
    with ignoring(OSError, doing="remove unused toolchains"):
        known = {store / _CACHE, *(receipt.parent for receipt in store.glob(f"*/{_RECEIPT}"))}
        # One with no record of its use starts its month now.
        for folder in {*map(prefix_of, wanted), *(folder for folder in known if not _stamp(folder).exists())}:
            if folder.exists():
                _note_use(folder, lambda: False)
        remove_old(
            store,
            state=store,
            is_needed=lambda folder: folder not in known or _used_within(folder, _UNUSED_DAYS * DAY),
            lock=lambda folder: folder.name,
        )


def _note_use(folder: Path, cancelled: Callable[[], bool]) -> None:
    """Keep a folder from being removed. The lock waits for a removal that has begun."""
    if not _used_within(folder, DAY):
        with ignoring(OSError, doing=f"note the use of {folder.name}"):
            _stamp(folder).parent.mkdir(parents=True, exist_ok=True)
            with holding(named_lock(folder.parent, folder.name), cancelled):
                _stamp(folder).touch()


def _used_within(folder: Path, seconds: float) -> bool:
    return _stamp(folder).exists() and _stamp(folder).stat().st_mtime > time.time() - seconds


def _stamp(folder: Path) -> Path:
    return folder.parent / "used" / folder.name


def _store() -> Path:
    return (Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "shiftline" / "programs").resolve()


def _install(specs: Sequence[str], prefix: Path, secrets: Secrets, cancelled: Callable[[], bool]) -> None:
    """Install in a process of its own, which can be stopped at any moment and ends when this one does."""
    remove_tree(prefix)
    with closing(LiveOutput(f"install {specs[0]}", secrets)) as live:
        result = run_bounded(
            [sys.executable, "-Pu", str(Path(__file__).with_name("conda.py")), str(prefix), *specs],
            cwd=prefix.parent,
            env=os.environ,
            seconds=_INSTALL_SECONDS,
            limit=200_000,
            secrets=secrets,
            cancelled=cancelled,
            errors_apart=True,
            on_output=live.feed,
        )
    if not result.ok:
        remove_tree(prefix)
        reason = without_login(" ".join(result.errors.split()))[-900:] or result.ending
        failure = NotInstalled(f"install {prefix.name}", f"{specs[0]} could not be installed. {reason}")
        raise_if_disk_full(failure, prefix.parent)
        raise failure
    packages = sorted(" ".join(file.stem.rsplit("-", 2)) for file in prefix.glob("conda-meta/*.json"))
    replace_file(prefix / _RECEIPT, "\n".join(packages).encode())
