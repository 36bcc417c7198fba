"""How the packages that a spec names get into the product's manifests. Nothing is run here."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

import tomlkit
from tomlkit.exceptions import TOMLKitError

from shiftline.config import Config
from shiftline.errors import ShiftlineError
from shiftline.repo.mirror import Mirror
from shiftline.trees.manifests import is_manifest
from shiftline.trees.package_managers import Manager, in_product, manager_of

# A name from a registry, and never an option, a path or an address.
_NAMES = {
    "package.json": r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*",
    "composer.json": r"[a-z0-9][\w.-]*/[a-z0-9][\w.-]*",
    "go.mod": r"[a-z0-9][\w.-]*(/\w[\w.~-]*)+",
}
_PLAIN_NAME = r"[a-z0-9][\w.-]*(\[[\w,-]+\])?"
_VERSION = r"([\w^~<>=!*][\w.^~<>=!*,+| -]*)?"
_DEV_GROUPS = ("dev", "test", "tests", "testing")
_INSTEAD = "Leave it out of `packages`, and say in the spec that the developer must add it and `request` it."


class CannotAdd(ShiftlineError):
    """The message tells the planner what to do instead."""


@dataclass(frozen=True)
class Package:
    manifest: str
    name: str
    version: str = ""
    dev: bool = False

    def __str__(self) -> str:
        use = ", for development" if self.dev else ""
        return f"{self.name} {self.version or '(newest)'}, in {self.manifest}{use}"

    @property
    def python_version(self) -> str:
        return f"=={self.version}" if self.version[:1].isdigit() else self.version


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
        for package in own:
            _refuse_odd_words(package)
        if found := manager_of(config, mirror, commit, manifest):
            manager = found[0]
            commands.append(in_product(config, manager, posixpath.dirname(manifest), _adding(manager, own)))
        elif posixpath.basename(manifest) == "pyproject.toml":
            edited[manifest] = _with_project_packages(text, own, config.product.setup)
        elif fnmatch(manifest, "*requirements*.txt") and "--hash" not in text and "\0" not in text:
            edited[manifest] = _with_requirements(text, own)
        else:
            raise CannotAdd(f"The line cannot add a package to {manifest}. {_INSTEAD}")
    return Addition(edited, " && ".join(commands))


def _refuse_odd_words(package: Package) -> None:
    pattern = _NAMES.get(posixpath.basename(package.manifest), _PLAIN_NAME)
    if not re.fullmatch(pattern, package.name, re.IGNORECASE | re.ASCII):
        raise CannotAdd(f"`{package.name}` is not the name of a package in a registry.")
    if not re.fullmatch(_VERSION, package.version, re.ASCII):
        raise CannotAdd(f"`{package.version}` is not a version or a range of versions.")


def _adding(manager: Manager, packages: Sequence[Package]) -> list[str]:
    commands = []
    for dev in (False, True):
        start = f"{manager.add} {manager.dev}".strip() if dev else manager.add
        arguments = [_arguments(manager, package) for package in packages if package.dev == dev]
        # Bundler takes one version per call.
        if manager.program == "bundle":
            commands += [f"{start} {words}" for words in arguments]
        elif arguments:
            commands.append(" ".join([start, *arguments]))
    return [*commands, manager.then] if manager.then else commands


def _arguments(manager: Manager, package: Package) -> str:
    if not package.version:
        return shlex.quote(package.name)
    if manager.program == "bundle":
        return shlex.join([package.name, "--version", package.version])
    version = package.python_version if manager.manifest == "pyproject.toml" else package.version
    return shlex.quote(manager.versioned.format(name=package.name, version=version))


def _with_requirements(text: str, packages: Sequence[Package]) -> str:
    ending = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += ending
    return text + "".join(f"{package.name}{package.python_version}{ending}" for package in packages)


def _with_project_packages(text: str, packages: Sequence[Package], setup: str) -> str:
    """A development package goes into the extra or the group that set-up installs."""
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise CannotAdd(f"{packages[0].manifest} cannot be read ({error}). {_INSTEAD}") from None
    project = document.get("project", {})
    tables = [project.get("optional-dependencies", {}), document.get("dependency-groups", {})]
    groups = [table[name] for table in tables for name in _DEV_GROUPS if name in table and name in setup]
    for package in packages:
        requirement = f"{package.name}{package.python_version}"
        if package.dev and groups:
            groups[0].append(requirement)
        elif not package.dev and project and "dependencies" not in project.get("dynamic", []):
            project.setdefault("dependencies", []).append(requirement)
        else:
            raise CannotAdd(f"{package.manifest} has no list that {package.name} belongs in. {_INSTEAD}")
    return tomlkit.dumps(document)
