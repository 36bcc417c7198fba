"""Checkouts for sandboxes, each with its own copy of what set-up installed."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from pathspec import GitIgnoreSpec

from shiftline.boundary.bubblewrap import Bubblewrap, SandboxMissing, find_bubblewrap
from shiftline.boundary.mirror import Mirror
from shiftline.boundary.package_settings import with_package_settings
from shiftline.boundary.sandbox import Command, NoSandbox, Sandbox, Tree
from shiftline.boundary.srt import Srt, started
from shiftline.config import Config
from shiftline.disk import remove_tree, replace_file, state_home
from shiftline.errors import SharedFailure, ShiftlineError

MANIFESTS = (
    "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in", "**/requirements/*.txt",
    "constraints*.txt", "Pipfile", ".python-version", "*.lock", "package.json", "package-lock.json", "pnpm-*.yaml",
    ".nvmrc", "Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts",
    "mix.exs",
)  # fmt: skip
_READS = {"make": "Makefile", "just": "justfile", **dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")}
_KEPT_SNAPSHOTS = 3


class SetupFailed(SharedFailure):
    """`detail` is what set-up printed."""


class Trees:
    """`known_commands` is for the demo's scripted model, which may run without a sandbox where none starts."""

    def __init__(self, config: Config, vault: Path, state: Path, *, known_commands: bool = False) -> None:
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.config = config
        self.vault = vault
        self.state = state
        self.mirror = Mirror(state, config.product)
        self.manifests = GitIgnoreSpec.from_lines([*MANIFESTS, *config.product.manifests])
        self._private = (vault, state_home(), Path(config.product.repo))
        self._known_commands = known_commands

    @cached_property
    def sandbox(self) -> Sandbox:
        if self.config.boundary.sandbox == "none":
            return NoSandbox(self.config)
        if self.config.boundary.sandbox == "srt":
            return started(Srt(self.config, self._private))
        try:
            return Bubblewrap(self.config, find_bubblewrap(), self.state, self._private)
        except SandboxMissing:
            if self._known_commands:
                return NoSandbox(self.config)
            raise

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.state / "scratch" / f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            remove_tree(folder)

    @contextmanager
    def clean(self, commit: str, setup: str | None, cancelled: Callable[[], bool] = lambda: False) -> Iterator[Tree]:
        """A throw-away checkout of `commit`, with the result of set-up on the commit `setup` if one is given."""
        with self.scratch() as folder:
            self.lay_out(Tree(folder), commit, setup, cancelled)
            yield Tree(folder)

    def lay_out(self, tree: Tree, commit: str, setup: str | None, cancelled: Callable[[], bool]) -> list[str]:
        """Fill an empty tree. Returns the paths that set-up made."""
        tree.home.mkdir(parents=True)
        self.mirror.clone(tree.repo)
        installed: list[str] = []
        if setup and self.config.product.setup:
            if self.sandbox.inside(tree) == tree.repo:
                # With no fixed path, an environment made elsewhere would point at another tree's code.
                installed = self._set_up(tree, setup, cancelled)
            else:
                snapshot = self._snapshot(setup, cancelled)
                _copy(snapshot.repo, tree.repo)
                _copy(snapshot.home, tree.home)
                installed = json.loads((snapshot.folder / "installed.json").read_text())
        self.housekeep(tree, Command(f"git checkout --quiet --force --detach {commit}"))
        return installed

    def housekeep(self, tree: Tree, command: Command) -> str:
        """Run one of the line's own scripts in a tree."""
        result = self.sandbox.run(tree, replace(command, seconds=self.config.boundary.setup_seconds))
        if not result.ok:
            raise ShiftlineError(
                f"git failed in the sandbox ({result.ending}): {' '.join(result.output.split())[-400:]}"
            )
        return result.output

    def setup_key(self, commit: str) -> str:
        """Changes when set-up would install something else: its command, its settings or the files that it reads."""
        product, boundary = self.config.product, self.config.boundary
        named = named_by(product.setup)
        listing = self.mirror.listing(commit) if product.setup else {}
        inputs = {path: entry for path, entry in listing.items() if path in named or self.manifests.match_file(path)}
        parts = [product.setup, product.env, boundary.readable, boundary.path, self.sandbox.name, inputs]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    def clear_scratch(self) -> None:
        """Remove what processes that are no longer alive left behind."""
        for folder in (self.state / "scratch").glob("*"):
            try:
                os.kill(int(folder.name.partition("-")[0]), 0)
            except (ProcessLookupError, PermissionError):
                remove_tree(folder)

    def _snapshot(self, commit: str, cancelled: Callable[[], bool]) -> Tree:
        snapshot = Tree(self.state / "snapshots" / self.setup_key(commit))
        with FileLock(self.state / "snapshots.lock"):
            if not snapshot.folder.exists():
                with self.scratch() as folder:
                    tree = Tree(folder / "snapshot")
                    self.lay_out(tree, commit, None, cancelled)
                    installed = self._set_up(tree, commit, cancelled)
                    self.housekeep(tree, Command("git rm -rqf --ignore-unmatch . && rm -rf .git"))
                    replace_file(tree.folder / "installed.json", json.dumps(installed).encode())
                    snapshot.folder.parent.mkdir(exist_ok=True)
                    tree.folder.rename(snapshot.folder)
            snapshot.folder.touch()
            self._prune_snapshots()
        return snapshot

    def _set_up(self, tree: Tree, commit: str, cancelled: Callable[[], bool]) -> list[str]:
        self.housekeep(tree, Command(f"git checkout --quiet --force --detach {commit}"))
        seconds = self.config.boundary.setup_seconds
        command = with_package_settings(Command(self.config.product.setup, seconds, cancelled=cancelled))
        result = self.sandbox.run(tree, command)
        if not result.ok:
            raise SetupFailed(
                f"setup:{self.setup_key(commit)}", f"Set-up failed on {commit[:7]} ({result.ending}).", result.output
            )
        listing = tree.folder / "installed"
        listing.touch()
        # Mounting the lent settings left empty files in their place.
        placeholders = shlex.join(command.home_files)
        script = f'git ls-files -z --others --directory >"$LIST" && cd && rm -f {placeholders}'
        self.housekeep(tree, Command(script, files={"LIST": listing}))
        return [name for name in listing.read_text(errors="replace").split("\0") if name]

    def _prune_snapshots(self) -> None:
        newest_first = sorted((self.state / "snapshots").iterdir(), key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_KEPT_SNAPSHOTS:]:
            if folder.stat().st_mtime < time.time() - 3600:
                with self.scratch() as bin_:
                    folder.rename(bin_ / "old")


def named_by(command: str) -> set[str]:
    """The paths that a command may name, outright or by the program that it starts."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
    return words | {_READS[word] for word in words if word in _READS}


def _copy(source: Path, target: Path) -> None:
    """cp shares blocks where the file system can, and is several times faster than copying in Python."""
    done = subprocess.run(["cp", "-a", f"{source}/.", str(target)], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"The set-up snapshot could not be copied: {done.stderr.splitlines()[0]}")
