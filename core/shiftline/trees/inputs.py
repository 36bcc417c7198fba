"""The inputs of a result. A stored result is used again only for equal inputs."""

import hashlib
import json
import shutil
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from shiftline.sandbox.visible import readable, search_path
from shiftline.trees.manifests import named_by

if TYPE_CHECKING:
    from shiftline.trees.checkouts import Checkouts

_RUNTIMES = ("python3", "node", "ruby", "php", "go", "java", "rustc")
_LIMITS = {"command_seconds", "memory_mb", "processes", "disk_mb"}


@dataclass(frozen=True)
class Inputs:
    """Everything that a result depends on. `data` is what a tree gets from outside git: submodules and LFS files.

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


def inputs_of_setup(checkouts: "Checkouts", commit: str) -> Inputs:
    """Those of what set-up installs on a commit. Its `tree` is the manifests alone."""
    product = checkouts.config.product
    named = named_by(product.setup, product.folder)
    listing = checkouts.mirror.listing(commit) if product.setup else {}
    return Inputs(
        tree={path: entry for path, entry in listing.items() if path in named or checkouts.is_manifest(path)},
        setup=None,
        toolchain=_toolchain(checkouts),
        variables=(product.env, product.ci, product.setup_secrets),
        services=None,
        data=_data(checkouts, commit),
        command=(product.setup, product.generate),
    )


def inputs_of_run(checkouts: "Checkouts", tree: str, setup: str, command: object) -> Inputs:
    """Those of `command` in a clean checkout of a commit or tree. `command` is any value that says what is run."""
    config = checkouts.config
    installed = inputs_of_setup(checkouts, checkouts.setup_for_tree(tree, setup))
    return Inputs(
        tree=checkouts.mirror.git.resolve(tree, "tree"),
        setup=installed.key,
        toolchain=(installed.toolchain, config.boundary.model_dump(include=_LIMITS)),
        variables=(config.product.env, config.product.ci),
        services=list(config.services.items()),
        data=installed.data,
        command=command,
    )


def _toolchain(checkouts: "Checkouts") -> object:
    """A runtime that is upgraded on the host has another path, size or date."""
    config = checkouts.config
    path = search_path(config, readable(config))
    files = [Path(found).resolve() for name in _RUNTIMES if (found := shutil.which(name, path=path))]
    runtimes = [(file, file.stat().st_size, file.stat().st_mtime) for file in files]
    return checkouts.sandbox.name, config.boundary.readable, config.boundary.path, runtimes


def _data(checkouts: "Checkouts", commit: str) -> object:
    lfs = checkouts.mirror.lfs
    lfs.fetch(commit)
    submodules = {module.path: module.commit for module in checkouts.submodules.of(commit, commit) if module.available}
    return submodules, lfs.used_by(commit), sorted(lfs.missing(commit))
