"""Checkouts for sandboxes, each with its submodules, LFS files, generated code and a copy of what set-up installed."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shiftline.config import Config
from shiftline.disk import state_home
from shiftline.errors import ShiftlineError
from shiftline.journal.store import Journal
from shiftline.repo.lfs import ENABLE_FILTER
from shiftline.repo.mirror import Mirror
from shiftline.repo.submodules import check_out_script, stores_of
from shiftline.sandbox.base import Command, NoSandbox, Sandbox, Tree
from shiftline.sandbox.bubblewrap import Bubblewrap, SandboxMissing, find_bubblewrap
from shiftline.sandbox.scratch import clear_abandoned, scratch_folder
from shiftline.sandbox.srt import Srt, started
from shiftline.secrets import Secrets
from shiftline.trees.cloning import clone
from shiftline.trees.copies import keep_for_reuse
from shiftline.trees.generation import Generated, find_generator, generate
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.installing import SetupFailed, installation_in, run_setup
from shiftline.trees.manifests import escape_glob, is_description, manifests_of
from shiftline.trees.repeating import repeat_setup
from shiftline.trees.snapshots import copy_snapshot, snapshot_for

__all__ = ["Checkouts", "CleanTree", "SetupFailed"]

# Git filters a file again if it is as new as the index, and git-lfs cannot do that in a read-only tree.
_TRUST_THE_INDEX = "(touch -d '1 second' .git/index || true)"
_EMPTY_SUBMODULE = 'if [ -e "./$path/.git" ]; then rm -rf "./$path" && mkdir "./$path"; fi'


@dataclass(frozen=True)
class CleanTree(Tree):
    """`generated` is how rebuilding its generated code ended, if it has any, or else a set-up that failed on it."""

    generated: Generated | None = None


class Checkouts:
    """`known_commands` is for the demo's scripted model, which may run without a sandbox where none starts.

    Wherever a method takes `setup`, that is the real base, or the base with approved manifests. Only that commit is
    trusted with the network: set-up runs on it, and submodules' addresses are read from it.
    """

    def __init__(
        self,
        config: Config,
        vault: Path,
        state: Path,
        secrets: Secrets,
        *,
        known_commands: bool = False,
        journal: Journal | None = None,
    ) -> None:
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.config = config
        self.vault = vault
        self.state = state
        self.secrets = secrets
        self.mirror = Mirror(state, config.product, secrets, journal)
        self.submodules = self.mirror.submodules
        self._private = (vault, state_home(), Path(config.product.repo))
        self._known_commands = known_commands

    @cached_property
    def is_manifest(self) -> Callable[[str], bool]:
        return manifests_of(self.config.product).match_file

    def is_read_by_name(self, path: str) -> bool:
        """Tools look for such a file by its name, and not because they take all that a folder holds."""
        return self.is_manifest(path) or is_description(path) or "/.git" in f"/{path}"

    def files_of(self, commit: str) -> list[str]:
        """With those of its submodules."""
        modules = [module for module in self.submodules.of(commit, commit) if module.available]
        paths = set(self.mirror.listing(commit))
        for module in modules:
            assert module.store
            paths |= {f"{module.path}/{path}" for path in self.mirror.git.at(module.store).listing(module.commit)}
        return sorted(paths - {module.path for module in modules})

    @cached_property
    def sandbox(self) -> Sandbox:
        if self.config.boundary.sandbox == "none":
            return NoSandbox(self.config, self.secrets)
        if self.config.boundary.sandbox == "srt":
            return started(Srt(self.config, self.secrets, self.state, self._private))
        try:
            return Bubblewrap(self.config, self.secrets, find_bubblewrap(), self.state, self._private)
        except SandboxMissing:
            if self._known_commands:
                return NoSandbox(self.config, self.secrets)
            raise

    def scratch(self) -> AbstractContextManager[Path]:
        return scratch_folder(self.state)

    @contextmanager
    def clean(
        self, commit: str, setup: str | None, cancelled: Callable[[], bool] = lambda: False
    ) -> Iterator[CleanTree]:
        """A throw-away checkout of `commit`. Without `setup`, nothing is installed or generated in it."""
        if not setup:
            with self.laid_out(commit, self.mirror.fork_point(commit), cancelled, set_up=False) as tree:
                yield CleanTree(tree.folder)
            return
        setup = self.setup_for_tree(commit, setup)
        generator = find_generator(self, setup, cancelled)
        with self.laid_out(commit, setup, cancelled) as tree:
            repeated = repeat_setup(self, tree, commit, setup, generator, cancelled)
            if repeated and not repeated.ok:
                yield CleanTree(tree.folder, Generated(self.config.product.setup, repeated))
            else:
                yield CleanTree(tree.folder, generate(self, tree, commit, setup, cancelled))

    @contextmanager
    def laid_out(
        self, commit: str, setup: str, cancelled: Callable[[], bool], *, set_up: bool = True
    ) -> Iterator[Tree]:
        """A throw-away checkout with exactly what set-up made of `setup`."""
        with self.scratch() as folder:
            tree = Tree(folder)
            self.lay_out(tree, commit, setup, cancelled, set_up=set_up)
            try:
                yield tree
            finally:
                self.release(tree)

    def setup_for_tree(self, tree: str, setup: str) -> str:
        """`setup`, or the commit below it whose manifests `tree` has. So "before" runs on the base's own packages."""
        mirror = self.mirror
        base = mirror.real_base(setup)
        if base == setup:
            return setup
        own = mirror.listing(tree)
        approved = [change.path for change in mirror.changes(base, setup)]
        for commit in [*mirror.git("rev-list", "--first-parent", f"{base}..{setup}").split(), base]:
            listing = mirror.listing(commit)
            if all(listing.get(path) == own.get(path) for path in approved):
                return commit
        return setup

    def installation_name(self, setup: str, cancelled: Callable[[], bool]) -> str:
        """It differs between any two commits on which set-up may have made different files."""
        if self._sets_up_in_place:
            return f"{inputs_of_setup(self, setup).key}-{setup}"
        return snapshot_for(self, setup, cancelled).folder.name

    def release(self, tree: Tree) -> None:
        """Call before a tree is removed, so that the next tree can reuse its copy of the snapshot."""
        keep_for_reuse(tree, self.state / "snapshots")

    def lay_out(
        self,
        tree: Tree,
        commit: str,
        setup: str,
        cancelled: Callable[[], bool],
        *,
        set_up: bool = True,
        also: Sequence[str] = (),
    ) -> list[str]:
        """Fill an empty tree, in which `also` can be checked out too. Returns the paths that set-up made."""
        tree.folder.mkdir(parents=True, exist_ok=True)
        set_up = set_up and bool(self.config.product.setup)
        in_place = set_up and self._sets_up_in_place
        if set_up and not in_place:
            copy_snapshot(self, tree, setup, cancelled)
        tree.home.mkdir(exist_ok=True)
        clone(self, tree.repo, setup, [commit, *also, setup] if in_place else [commit, *also])
        if in_place:
            self._check_out(tree, setup, setup)
            run_setup(self, tree, setup, cancelled)
            self.empty_submodules(tree, setup, commit, setup)
        installation = installation_in(tree)
        installed = installation.paths if installation else []
        # The product may not ignore what set-up made, and a search must skip it all the same.
        excluded = "".join(f"/{escape_glob(path)}\n" for path in installed)
        if excluded and not in_place:
            (tree.repo / ".git/info").mkdir(exist_ok=True)
            (tree.repo / ".git/info/exclude").write_bytes(os.fsencode(excluded))
        self._check_out(tree, commit, setup, also)
        return installed

    def fill_submodules(self, tree: Tree, commit: str, setup: str, *, history: bool = False) -> None:
        submodules = self.submodules.of(commit, setup)
        if stores := stores_of(submodules):
            self.run_script(tree, Command(check_out_script(submodules, history=history), visible=stores))

    def empty_submodules(self, tree: Tree, before: str, after: str, setup: str) -> None:
        """Git leaves a submodule's files behind when it goes to a commit that lacks the submodule."""
        kept = {module.path for module in self.submodules.of(after, setup) if module.available}
        if gone := [module.path for module in self.submodules.of(before, setup) if module.path not in kept]:
            self.run_script(tree, Command(f"for path in {shlex.join(gone)}; do {_EMPTY_SUBMODULE}; done"))

    def run_script(self, tree: Tree, command: Command) -> str:
        """Run one of the line's own scripts in a tree."""
        result = self.sandbox.run(tree, replace(command, seconds=self.config.boundary.setup_seconds))
        if not result.ok:
            raise ShiftlineError(
                f"git failed in the sandbox ({result.ending}): {' '.join(result.output.split())[-400:]}"
            )
        return result.output

    def clear_scratch(self) -> None:
        clear_abandoned(self.state)

    @property
    def _sets_up_in_place(self) -> bool:
        """With no fixed path, an environment made elsewhere would point at another tree's code."""
        tree = Tree(self.state)
        return self.sandbox.inside(tree) == tree.repo

    def _check_out(self, tree: Tree, commit: str, setup: str, also: Sequence[str] = ()) -> None:
        script = f"git checkout --quiet --force --detach {commit}"
        if any(map(self.mirror.lfs.used_by, [commit, *also])):
            script = f"{ENABLE_FILTER}\n{script} && {_TRUST_THE_INDEX}"
        self.run_script(tree, Command(script))
        self.fill_submodules(tree, commit, setup)
