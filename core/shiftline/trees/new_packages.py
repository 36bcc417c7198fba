"""How the packages that a spec names get into the product's manifests. Nothing is run here."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.config import Config
from shiftline.ecosystems import ECOSYSTEMS
from shiftline.ecosystems.common.packages import ADD_BY_HAND, PLAIN_NAME, CannotAdd, Package, PackageManager
from shiftline.repo.mirror import Mirror
from shiftline.trees.manifests import is_manifest
from shiftline.trees.package_managers import in_product, manager_of

_VERSION = r"([\w^~<>=!*][\w.^~<>=!*,+| -]*)?"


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
