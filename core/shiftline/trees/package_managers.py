"""The commands that update a product's lock file or add a package to it, found from the files that it has."""

import posixpath
import re
import shlex
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.ecosystems import every
from shiftline.ecosystems.common.packages import PackageManager
from shiftline.repo.mirror import Mirror


def manager_of(config: Config, mirror: Mirror, commit: str, manifest: str) -> tuple[PackageManager, str] | None:
    """A manifest's manager, and the path of the nearest lock file at or above it. That is empty if there is none."""
    listing = mirror.listing(commit)
    candidates = _candidates(manifest)
    # Where a product has two lock files, the one that set-up uses is the one that counts.
    candidates.sort(key=lambda manager: not re.search(rf"\b{manager.program}\b", config.product.setup))
    for folder in PurePosixPath(manifest).parents:
        for manager in (manager for manager in candidates if manager.lock_file):
            lock = str(folder / manager.lock_file)
            if lock in listing and (not manager.lock_says or manager.lock_says in (mirror.text(commit, lock) or "")):
                return manager, lock
    return next(((manager, "") for manager in candidates if not manager.lock_file), None)


def lock_command(config: Config, mirror: Mirror, base: str, commit: str) -> str:
    """What brings the lock files in line with the manifests that `commit` changes. It is empty if they have none."""
    commands = []
    for change in mirror.changes(base, commit):
        manager, lock = manager_of(config, mirror, base, change.path) or (None, "")
        if manager and lock:
            texts = (mirror.text(side, change.path) or "" for side in (base, commit))
            command = manager.lock if isinstance(manager.lock, str) else manager.lock(*texts)
            commands.append(in_product(config, manager, posixpath.dirname(lock), [command]))
    return " && ".join(dict.fromkeys(commands))


def in_product(config: Config, manager: PackageManager, folder: str, commands: list[str]) -> str:
    """A manager's commands as one line that starts at the repository's root, and gets the manager as set-up does."""
    line = " && ".join(manager.as_in_setup(commands, config.product.setup))
    return f"(cd {shlex.quote(f'./{folder}')} && {line})" if folder else line


def files_created_beside(manifest: str) -> list[str]:
    folder = posixpath.dirname(manifest)
    return [posixpath.join(folder, manager.creates) for manager in _candidates(manifest) if manager.creates]


def _candidates(manifest: str) -> list[PackageManager]:
    managers = every(lambda ecosystem: ecosystem.packages.managers)
    return [manager for manager in managers if any(map(PurePosixPath(manifest).match, manager.manifests))]
