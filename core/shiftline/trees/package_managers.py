"""The commands and edits that update a product's lock file or add a package to it. Nothing is run here."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.ecosystems import ECOSYSTEMS, LOCK_FILES, every
from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.packages import ADD_BY_HAND, PLAIN_NAME, CannotAdd, Package, PackageManager
from shiftline.ecosystems.locks import Step, comparable, lock_format, numbers, read_lock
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


def manager_for(config: Config, mirror: Mirror, commit: str, path: str) -> PackageManager | None:
    """The package manager of a manifest or a lock file."""
    return (manager_of(config, mirror, commit, _manifest_of(path)) or (None,))[0]


def only_locks(path: str) -> bool:
    """Whether `path` is a lock file that a tool writes from a manifest, and not a list that people edit too."""
    return _manifest_of(path) != path


def locked_for(config: Config, mirror: Mirror, commit: str, manifest: str) -> tuple[str, Sequence[Locked]]:
    """The file that locks a manifest's packages, which may be itself, and those packages. Both may be empty."""
    _, lock = manager_of(config, mirror, commit, _manifest_of(manifest)) or (None, "")
    beside = (f"{manifest}.lock", manifest)
    path = lock or next((path for path in beside if lock_format(path) and path in mirror.listing(commit)), "")
    found = read_lock(path, mirror.git.read(f"{commit}:{path}")) if path else None
    return path, found.packages if found else ()


def versions_of(name: str, packages: Sequence[Locked]) -> list[Locked]:
    """The locked versions of a package, with a direct one first."""
    own = {one.version: one for one in packages if comparable(one.name) == comparable(name.partition("[")[0])}
    return sorted(own.values(), key=lambda package: package.indirect)


def lock_command(config: Config, mirror: Mirror, base: str, commit: str, *, with_lock_files: bool = False) -> str:
    """The command that updates the lock files of the manifests that `commit` changes, or "" if none has one.

    `with_lock_files` also has each changed lock file rewritten by its tool.
    """
    commands = []
    for change in mirror.changes(base, commit):
        manifest = _manifest_of(change.path) if with_lock_files else change.path
        manager, lock = manager_of(config, mirror, base, manifest) or (None, "")
        if manager and lock:
            texts = (mirror.text(side, manifest) or "" for side in (base, commit))
            command = manager.lock if isinstance(manager.lock, str) else manager.lock(*texts)
            commands.append(in_product(config, manager, posixpath.dirname(lock), [command]))
    return " && ".join(dict.fromkeys(commands))


def update_command(config: Config, mirror: Mirror, commit: str, lock: str, steps: Sequence[Step]) -> str:
    """The command that asks for the versions that `steps` lead to, or "". It succeeds even if they cannot be had."""
    manager = manager_for(config, mirror, commit, lock)
    wanted = [(new.name, new.version) for _, new in steps if new and new.in_registry]
    if not (manager and manager.update and wanted):
        return ""
    return in_product(config, manager, posixpath.dirname(lock), [f"{{ {manager.update(wanted)} || true; }}"])


def in_product(config: Config, manager: PackageManager, folder: str, commands: list[str]) -> str:
    """Join `commands` into one shell line that runs in `folder`, and calls the package manager as set-up does."""
    line = " && ".join(manager.as_in_setup(commands, config.product.setup))
    return f"(cd {shlex.quote(f'./{folder}')} && {line})" if folder else line


def files_created_beside(manifest: str) -> list[str]:
    folder = posixpath.dirname(manifest)
    return [posixpath.join(folder, manager.creates) for manager in _candidates(manifest) if manager.creates]


def _manifest_of(path: str) -> str:
    """The manifest beside a lock file that a known manager writes. Any other path is returned as it is."""
    folder, name = posixpath.split(path)
    managers = every(lambda ecosystem: ecosystem.packages.managers) if name in LOCK_FILES else ()
    return next((posixpath.join(folder, one.manifests[0]) for one in managers if one.lock_file == name), path)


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
            _, locked = locked_for(config, mirror, commit, manifest)
            steps = _commands(manager, own, locked, text)
            commands.append(in_product(config, manager, posixpath.dirname(manifest), steps))
        elif new_text := next(filter(None, edits), None):
            edited[manifest] = new_text
        else:
            raise CannotAdd(f"The line cannot add a package to {manifest}. {ADD_BY_HAND}")
    return Addition(edited, " && ".join(commands))


def _commands(manager: PackageManager, packages: list[Package], locked: Sequence[Locked], manifest: str) -> list[str]:
    """Add the new packages, and update the others with as small an edit of the manifest as the manager can make."""
    new, commands = [], []
    for package in packages:
        is_listed = re.search(rf"(?<![\w/@-]){re.escape(comparable(package.name))}(?![\w/-])", comparable(manifest))
        if not (versions_of(package.name, locked) and (is_listed or package.indirect)):
            new.append(package)
            continue
        is_exact = numbers(package.version)
        update = manager.update([(package.name, package.version if is_exact else "")]) if manager.update else ""
        if not (update or is_listed):
            raise CannotAdd(f"The line cannot update {package.name} without listing it. {ADD_BY_HAND}")
        option, sign = manager.keeps_range(package.name, manifest) if is_exact else ("", "")
        keeping = manager._replace(add=f"{manager.add} {option}".strip())
        add = " && ".join(_adding(keeping, [package._replace(version=sign + package.version)]))
        if update and not (is_listed and package.version):
            commands.append(update)
        else:
            commands.append(f"{{ {update} || {add}; }}" if is_exact and manager.prefers_update else add)
    return [*(_adding(manager, new) if new else ()), *commands]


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
