"""Checking a commit out in a tree, with its submodules and LFS files."""

import hashlib
import os
import shlex
from collections.abc import Sequence

from shiftline.repo.lfs import ENABLE_FILTER, holds_attributes
from shiftline.repo.mirror import Mirror
from shiftline.repo.submodules import check_out_script, stores_of
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.trees.file_states import WORKERS

# Git filters a file again if it is as new as the index, and git-lfs cannot do that in a read-only tree.
_TRUST_THE_INDEX = "(touch -d '1 second' .git/index || true)"
_EMPTY_SUBMODULE = 'if [ -e "./$path/.git" ]; then rm -rf "./$path" && mkdir "./$path"; fi'


def check_out(mirror: Mirror, sandbox: Sandbox, tree: Tree, commit: str, setup: str) -> None:
    check_out_files(mirror, sandbox, tree, commit)
    fill_submodules(mirror, sandbox, tree, commit, setup)


def check_out_files(mirror: Mirror, sandbox: Sandbox, tree: Tree, commit: str, also: Sequence[str] = ()) -> None:
    """Check out all but the submodules. No file in the tree can make this run a program of its own."""
    script = f"git -c checkout.workers={WORKERS} checkout --quiet --force --detach {commit}"
    if any(map(mirror.lfs.used_by, [commit, *also])):
        script = f"{ENABLE_FILTER}\n{script} && {_TRUST_THE_INDEX}"
    sandbox.plain().run_script(tree, Command(script, env={"GIT_CONFIG_GLOBAL": os.devnull}))


def conversions_in(mirror: Mirror, commit: str) -> str:
    """A digest of what decides a checked-out file's bytes besides its object: the attributes, and Git LFS."""
    mirror.lfs.fetch(commit)
    attributes = dict(mirror.git.select(commit, holds_attributes))
    lfs = mirror.lfs.used_by(commit), sorted(mirror.lfs.missing(commit)), mirror.git.entry(commit, ".lfsconfig")
    return hashlib.sha256(repr([attributes, lfs]).encode()).hexdigest()


def fill_submodules(
    mirror: Mirror, sandbox: Sandbox, tree: Tree, commit: str, setup: str, *, history: bool = False
) -> None:
    submodules = mirror.submodules.of(commit, setup)
    if stores := stores_of(submodules):
        sandbox.run_script(tree, Command(check_out_script(submodules, history=history), visible=stores))


def empty_submodules(mirror: Mirror, sandbox: Sandbox, tree: Tree, before: str, after: str, setup: str) -> None:
    """Empty the submodules of `before` that `after` lacks. Git would leave their files behind."""
    kept = mirror.submodules.filled(after, setup)
    if gone := [module.path for module in mirror.submodules.of(before, setup) if module.path not in kept]:
        sandbox.run_script(tree, Command(f"for path in {shlex.join(gone)}; do {_EMPTY_SUBMODULE}; done"))


def files_of(mirror: Mirror, commit: str) -> list[str]:
    """The paths of a commit's files, and of those in its submodules."""
    modules = [module for module in mirror.submodules.of(commit, commit) if module.available]
    paths = set(mirror.listing(commit))
    for module in modules:
        assert module.store
        paths |= {f"{module.path}/{path}" for path in mirror.git.at(module.store).listing(module.commit)}
    return sorted(paths - {module.path for module in modules})
