"""The inputs of a result. A stored result is used again only for equal inputs."""

import hashlib
import json
import os
import shutil
from dataclasses import astuple, dataclass

from pydantic_core import to_jsonable_python

from shiftline.config.product import ProductSettings
from shiftline.ecosystems import ECOSYSTEMS
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Sandbox
from shiftline.sandbox.prefixes import packages_in
from shiftline.sandbox.setup_files import install_reads_setup_files
from shiftline.sandbox.visible import readable, search_path
from shiftline.trees.manifests import manifests_in, named_by

_RUNTIMES = [ecosystem.packages.runtime for ecosystem in ECOSYSTEMS if ecosystem.packages.runtime]
_LIMITS = {"command_seconds", "memory_mb", "processes", "disk_mb"}


@dataclass(frozen=True)
class Inputs:
    """Everything that a result depends on. `data` is what a tree gets from outside git: submodules, LFS files,
    the vault's `setup/`, and the databases that are made on the base.

    `setup` need not name the other files that set-up reads: it is repeated in any tree in which they differ.
    """

    tree: object
    setup: object
    toolchain: object
    variables: object
    services: object
    data: object
    command: object

    @property
    def key(self) -> str:
        text = json.dumps(astuple(self), sort_keys=True, default=to_jsonable_python)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def inputs_of_setup(mirror: Mirror, sandbox: Sandbox, commit: str) -> Inputs:
    """The cache inputs for running set-up on `commit`. `tree` holds only the manifests and files that set-up names."""
    product = sandbox.config.product
    named = named_by(product.setup, product.folder)
    listing = mirror.listing(commit) if product.setup else {}
    manifests = manifests_in(mirror.git, product, commit) if product.setup else {}
    return Inputs(
        tree={**manifests, **{path: listing[path] for path in named if path in listing}},
        setup=None,
        toolchain=_toolchain(sandbox),
        # A set-up without logins shares no step with one that had them, which may have left one in its files.
        variables=(product.env, product.ci, "withheld" if sandbox.secrets.withholds else product.setup_secrets),
        services=None,
        data=(_data(mirror, commit), install_reads_setup_files(sandbox.config) and _setup_files(sandbox)),
        command=(product.setup, product.generate),
    )


def inputs_of_run(mirror: Mirror, sandbox: Sandbox, tree: str, setup: str, command: object) -> Inputs:
    """The cache inputs for running `command` on a clean checkout of `tree`. `command` can be any JSON-like value."""
    config = sandbox.config
    installed = inputs_of_setup(mirror, sandbox, setup_for_tree(mirror, tree, setup))
    return Inputs(
        tree=mirror.git.resolve(tree, "tree"),
        setup=installed.key,
        toolchain=(installed.toolchain, config.boundary.model_dump(include=_LIMITS)),
        variables=(config.product.env, config.product.ci),
        services=list(config.services.items()),
        data=(installed.data, _setup_files(sandbox), _databases(mirror, config.product, setup)),
        command=command,
    )


def _toolchain(sandbox: Sandbox) -> object:
    """Identify the sandbox and the runtimes. Upgrading a runtime changes its path, size or date."""
    config = sandbox.config
    prefixes = sandbox.prefixes()
    path = search_path(config, readable(config), prefixes)
    files = [os.path.realpath(found) for name in _RUNTIMES if (found := shutil.which(name, path=path))]
    runtimes = [(file, info.st_size, info.st_mtime) for file, info in zip(files, map(os.stat, files), strict=True)]
    return sandbox.name, config.boundary.readable, config.boundary.path, runtimes, *map(packages_in, prefixes)


def _data(mirror: Mirror, commit: str) -> object:
    lfs = mirror.lfs
    lfs.fetch(commit)
    submodules = {module.path: module.commit for module in mirror.submodules.of(commit, commit) if module.available}
    return submodules, lfs.used_by(commit), sorted(lfs.missing(commit))


def _setup_files(sandbox: Sandbox) -> str:
    return sandbox.setup_files.name if sandbox.setup_files else ""


def _databases(mirror: Mirror, product: ProductSettings, setup: str) -> object:
    """What fills the databases. The commands run on the base, and may read any of its files."""
    if not (product.migrate or product.seed):
        return None
    return product.migrate, product.seed, mirror.git.resolve(mirror.real_base(setup), "tree")


def setup_for_tree(mirror: Mirror, tree: str, setup: str) -> str:
    """The set-up commit with the same manifests as `tree`, so that a run on the base gets the base's packages."""
    base = mirror.real_base(setup)
    if base == setup:
        return setup
    approved = [change.path for change in mirror.changes(base, setup)]
    for commit in [*mirror.git("rev-list", "--first-parent", f"{base}..{setup}").split(), base]:
        if mirror.git.differences(commit, tree).keys().isdisjoint(approved):
            return commit
    return setup
