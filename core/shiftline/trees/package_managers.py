"""The commands and edits that update a product's lock file or add a package to it. Nothing is run here."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.ecosystems import ECOSYSTEMS, every
from shiftline.ecosystems.common.packages import ADD_BY_HAND, PLAIN_NAME, CannotAdd, Package, PackageManager
from shiftline.repo.mirror import Mirror
from shiftline.trees.manifests import is_manifest

_VERSION = r"([\w^~<>=!*][\w.^~<>=!*,+| -]*)?"


def manager_of(config: Config, mirror: Mirror, commit: str, manifest: str) -> tuple[PackageManager, str] | None:
    """A manifest's package manager, and the nearest lock file at or above it ("" if there is none)."""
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
    """The command that updates the lock files of the manifests that `commit` changes, or "" if none has one."""
    commands = []
    for change in mirror.changes(base, commit):
        manager, lock = manager_of(config, mirror, base, change.path) or (None, "")
        if manager and lock:
            texts = (mirror.text(side, change.path) or "" for side in (base, commit))
            command = manager.lock if isinstance(manager.lock, str) else manager.lock(*texts)
            commands.append(in_product(config, manager, posixpath.dirname(lock), [command]))
    return " && ".join(dict.fromkeys(commands))


def in_product(config: Config, manager: PackageManager, folder: str, commands: list[str]) -> str:
    """Join `commands` into one shell line that runs in `folder`, and calls the package manager as set-up does."""
    line = " && ".join(manager.as_in_setup(commands, config.product.setup))
    return f"(cd {shlex.quote(f'./{folder}')} && {line})" if folder else line


def files_created_beside(manifest: str) -> list[str]:
    folder = posixpath.dirname(manifest)
    return [posixpath.join(folder, manager.creates) for manager in _candidates(manifest) if manager.creates]


def _candidates(manifest: str) -> list[PackageManager]:
    managers = every(lambda ecosystem: ecosystem.packages.managers)
    return [manager for manager in managers if any(map(PurePosixPath(manifest).match, manager.manifests))]


@dataclass(frozen=True)
class Addition:
    """`edited` holds the new text of each manifest that has no manager to edit it. `command` edits the others."""

    edited: dict[str, str]
    command: str


def plan_addition(config: Config, mirror: Mirror, commit: str, packages: Sequence[Package]) -> Addition:
    edited: dict[str, str] = {}
    commands = []
    for manifest in dict.fromkeys(package.manifest for package in packages):
        own = [package for package in packages if package.manifest == manifest]
        text = mirror.text(commit, manifest, "surrogateescape")
        if text is None or not is_manifest(config.product, manifest):
            raise CannotAdd(f"{manifest} is not one of the product's manifests.")
        manager, _ = manager_of(config, mirror, commit, manifest) or (None, "")
        for package in own:
            _refuse_odd_words(package, manager.names if manager else PLAIN_NAME)
        edits = (ecosystem.packages.edit(manifest, text, own, config.product.setup) for ecosystem in ECOSYSTEMS)
        if manager:
            commands.append(in_product(config, manager, posixpath.dirname(manifest), _adding(manager, own)))
        elif new_text := next(filter(None, edits), None):
            edited[manifest] = new_text
        else:
            raise CannotAdd(f"The line cannot add a package to {manifest}. {ADD_BY_HAND}")
    return Addition(edited, " && ".join(commands))


def _refuse_odd_words(package: Package, names: str) -> None:
    if not re.fullmatch(names, package.name, re.IGNORECASE | re.ASCII):
        raise CannotAdd(f"`{package.name}` is not the name of a package in a registry.")
    if not re.fullmatch(_VERSION, package.version, re.ASCII):
        raise CannotAdd(f"`{package.version}` is not a version or a range of versions.")


def _adding(manager: PackageManager, packages: Sequence[Package]) -> list[str]:
    commands = []
    for dev in (False, True):
        start = f"{manager.add} {manager.dev}".strip() if dev else manager.add
        arguments = [
            shlex.join(manager.versioned(package.name, package.version) if package.version else [package.name])
            for package in packages
            if package.dev == dev
        ]
        if manager.adds_one_at_a_time:
            commands += [f"{start} {words}" for words in arguments]
        elif arguments:
            commands.append(" ".join([start, *arguments]))
    return [*commands, manager.after_adding] if manager.after_adding else commands
