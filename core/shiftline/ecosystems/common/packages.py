"""Packages, the manifests that list them, and the programs that install them."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from shiftline.errors import ShiftlineError

PLAIN_NAME = r"[a-z0-9][\w.-]*(\[[\w,-]+\])?"
PACKAGE_KEYS = r"(?i:dependenc|requires|require\b|extras|overrides|resolutions|\bsource\b)"
DESCRIPTION_KEYS = (
    r"(?i:version|(long_)?description\w*|summary|readme|licen[cs]e\S*|authors?\S*|maintainers?\S*|contributors"
    r"|keywords|classifiers?|(project_)?urls?|home.?page|repository|documentation|bugs|funding|categories"
    r"|download_url|requires.python|python_requires|engines)(\..*)?"
)
ADD_BY_HAND = "Leave it out of `packages`, and say in the spec that the developer must add it and `request` it."


class CannotAdd(ShiftlineError):
    """The message tells the planner what to do instead."""


class Package(NamedTuple):
    manifest: str
    name: str
    version: str = ""
    dev: bool = False
    indirect: bool = False  # Whether to update it only in the lock file, since another package needs it.

    def __str__(self) -> str:
        use = ", for development" if self.dev else ""
        return f"{self.name} {self.version or '(newest)'}, in {self.manifest}{use}"


class ManifestFormat(NamedTuple):
    """Tells a manifest's packages from its settings, by dotted key. Without `read`, the patterns are for lines."""

    read: Callable[[str], dict[str, Any]] | None
    packages: str = rf"^(?!scripts).*{PACKAGE_KEYS}"
    describes: str = DESCRIPTION_KEYS  # What only describes the product, and changes no result.


class PackageManager(NamedTuple):
    """The commands for a manifest that has this lock file beside or above it. They install nothing."""

    manifests: tuple[str, ...]  # Globs for its name.
    add: str
    dev: str  # The option that makes `add` add a development package.
    lock_file: str = ""  # Empty for a product that commits none.
    lock: str | Callable[[str, str], str] = ""  # A function is given the manifest's old and new text.
    lock_says: str = ""  # Text by which its lock file differs from another manager's of the same name.
    creates: str = ""  # A file beside the manifest that is kept if the commands create it.
    names: str = PLAIN_NAME  # A name in its registry, and never an option, a path or an address.
    versioned: Callable[[str, str], list[str]] = lambda name, version: [f"{name}@{version}"]
    adds_one_at_a_time: bool = False
    after_adding: str = ""
    # The command that moves locked packages to these versions, or as far as the manifest allows for an empty one.
    update: Callable[[Sequence[tuple[str, str]]], str] | None = None
    prefers_update: bool = False  # Whether to try `update` before `add` for a package that the manifest lists.
    # From a listed package's name and the manifest's text: an option, and a sign before the version, with which `add`
    # keeps its kind of range.
    keeps_range: Callable[[str, str], tuple[str, str]] = lambda name, manifest: ("", "")
    # A shell line after which its commands run no package's code. Without one, they wait for an approval.
    without_code: str = ""
    entry: str = ""  # What `package_entries` gives for a package in a registry, with `<version>` for its versions.
    settles_conflicts: bool = False  # Whether `lock` reads a lock file that has git's conflict markers.
    # From its commands and the set-up command: commands that get and configure the manager as set-up does.
    as_in_setup: Callable[[list[str], str], list[str]] = lambda commands, setup: commands

    @property
    def program(self) -> str:
        return self.add.split()[0]


def updating(command: str, versioned: str = "{0}") -> Callable[[Sequence[tuple[str, str]]], str]:
    """A manager's `update`: `command` with a word for each package. `versioned` is given its name and version."""
    return lambda packages: (
        f"{command} "
        + shlex.join(
            versioned.format(name, version) if version else versioned.partition("{0}")[0] + name
            for name, version in packages
        )
    )


class PackageScripts(NamedTuple):
    """Named commands in a manifest, which its package managers run."""

    manifest: str
    named: Callable[[str, list[str]], list[str]]  # From the manifest's text and a call's operands: what the call runs.
    install: str  # A regular expression for a call that installs. Its first group is the program.
    # From the manifest's text, the program and the step of set-up: commands for the scripts that the install runs.
    run_by_install: Callable[[str, str, str], list[str]]
