"""Programs from conda-forge, installed once for each user and shared by all their vaults.

A prefix is a folder with its own `bin` and `lib`. It never changes once it is installed.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from shiftline.disk import raise_if_disk_full, remove_tree, replace_file
from shiftline.errors import SharedFailure
from shiftline.sandbox.live_output import LiveOutput
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.process import run_bounded
from shiftline.secrets import Secrets, without_login

# The list of a prefix's packages. It is written last, so a prefix without it is unfinished.
_RECEIPT = "shiftline-packages.txt"
_INSTALL_SECONDS = 3600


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
    if not (prefix / _RECEIPT).exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with holding(named_lock(prefix.parent, prefix.name), cancelled):
            if not (prefix / _RECEIPT).exists():
                _install(specs, prefix, secrets, cancelled)
    return prefix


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
