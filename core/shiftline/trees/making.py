"""Making the trees that commands run in: a checkout, and a copy of what set-up installed."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shiftline.config import Config
from shiftline.config.globs import escape_glob
from shiftline.disk import state_home
from shiftline.journal.store import Journal
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import NoSandbox, Sandbox, Tree
from shiftline.sandbox.bubblewrap import Bubblewrap, SandboxMissing, find_bubblewrap
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import SETUP_FOLDER, config_names_files, read_setup_files, stored_copy
from shiftline.sandbox.srt import Srt, started
from shiftline.secrets import Secrets
from shiftline.trees.checking_out import check_out, check_out_files, empty_submodules, fill_submodules
from shiftline.trees.cloning import clone
from shiftline.trees.copies import empty_snapshot, filling, keep_for_reuse
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.installing import installation_in, run_setup
from shiftline.trees.snapshots import keep_latest, snapshot_for


@dataclass(eq=False)
class Trees:
    """`known_commands` is for the demo's scripted model, which may run without a sandbox where none starts.

    Wherever a method takes `setup`, that is the real base, or the base with approved manifests. Only that commit is
    trusted with the network: set-up runs on it, and submodules' addresses are read from it.

    `quick` is for trying a config that is being edited: set-up saves its steps, and an install may be reused after an
    edit of a variable. It is never for a ticket.

    `setup_folder` stands in for the vault's `setup/`. Either is read once, when the sandbox is first used.
    """

    config: Config
    vault: Path
    state: Path
    secrets: Secrets
    known_commands: bool = False
    journal: Journal | None = None
    setup_folder: Path | None = None
    quick: bool = False

    def __post_init__(self) -> None:
        self.state.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.mirror = Mirror(self.state, self.config.product, self.secrets, self.journal)
        self._private = (self.vault, state_home(), Path(self.config.product.repo))

    @cached_property
    def sandbox(self) -> Sandbox:
        shared = (self.config, self.secrets, self.state, self._private)
        folder = self.setup_folder or (self.vault / SETUP_FOLDER if config_names_files(self.config) else None)
        files = stored_copy(self.state, read_setup_files(folder)) if folder else None
        if self.config.boundary.sandbox == "none":
            return NoSandbox(*shared, setup_files=files)
        if self.config.boundary.sandbox == "srt":
            return started(Srt(*shared, setup_files=files))
        try:
            return Bubblewrap(*shared, find_bubblewrap(), setup_files=files)
        except SandboxMissing:
            if self.known_commands:
                return NoSandbox(*shared, setup_files=files)
            raise

    @contextmanager
    def laid_out(
        self, commit: str, setup: str, cancelled: Callable[[], bool], *, set_up: bool = True
    ) -> Iterator[Tree]:
        """A throw-away checkout with exactly what set-up made of `setup`."""
        with scratch_folder(self.state) as folder:
            tree = Tree(folder)
            self.lay_out(tree, commit, setup, cancelled, set_up=set_up)
            try:
                yield tree
            finally:
                self.release(tree)

    def installation_name(self, setup: str, cancelled: Callable[[], bool]) -> str:
        """A name for the result of set-up on `setup`. Two commits share a name only if the result is the same."""
        if self._sets_up_in_place:
            return f"{inputs_of_setup(self.mirror, self.sandbox, setup).key}-{setup}"
        return snapshot_for(self.mirror, self.sandbox, setup, cancelled, quick=self.quick).folder.name

    def release(self, tree: Tree) -> None:
        """Call before a tree is removed, so that the next tree can reuse its files."""
        keep_for_reuse(self.mirror, tree)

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
        if self._sets_up_in_place:
            tree.home.mkdir(exist_ok=True)
            clone(self.mirror, tree.repo, setup, [commit, *also, setup] if set_up else [commit, *also])
            if set_up:
                check_out(self.mirror, self.sandbox, tree, setup, setup)
                run_setup(self.mirror, self.sandbox, tree, setup, cancelled)
                empty_submodules(self.mirror, self.sandbox, tree, setup, commit, setup)
            check_out_files(self.mirror, self.sandbox, tree, commit, also)
        else:
            with filling(self.mirror, self._snapshot(setup if set_up else None, cancelled), tree, commit):
                clone(self.mirror, tree.repo, setup, [commit, *also])
                check_out_files(self.mirror, self.sandbox, tree, commit, also)
        installation = installation_in(tree)
        installed = installation.paths if installation else []
        # Searches must skip what set-up made, even if the product's .gitignore does not list it.
        excluded = "".join(f"/{escape_glob(path)}\n" for path in installed)
        if excluded and not self._sets_up_in_place:
            (tree.repo / ".git/info").mkdir(exist_ok=True)
            (tree.repo / ".git/info/exclude").write_bytes(os.fsencode(excluded))
        fill_submodules(self.mirror, self.sandbox, tree, commit, setup)
        return installed

    def _snapshot(self, setup: str | None, cancelled: Callable[[], bool]) -> Tree:
        if setup is None:
            return empty_snapshot(self.state)
        snapshot = snapshot_for(self.mirror, self.sandbox, setup, cancelled, quick=self.quick)
        if self.journal is None:
            keep_latest(self.state)
        return snapshot

    @property
    def _sets_up_in_place(self) -> bool:
        """Whether set-up must run in each tree: without a fixed path, a copied environment points at another tree."""
        return not self.sandbox.has_fixed_path
