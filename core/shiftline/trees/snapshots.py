"""Snapshots of what set-up installed. Each is made once, and every tree gets its own copy."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from shiftline.config import Config
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.old_folders import remove_old
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.checking_out import check_out
from shiftline.trees.cloning import clone
from shiftline.trees.downloads import set_downloads_aside
from shiftline.trees.generators import generator_file, known_generator
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.installing import installation_in, run_setup
from shiftline.trees.outdating import outdating
from shiftline.trees.saved_steps import Resumption

IN_USE_SECONDS = 3600
_KEPT_SNAPSHOTS = 3
_REMOVE_TRACKED = "git rm -rqf --ignore-unmatch . && rm -rf .git"
# It ends the name of a snapshot with steps that ran with other variables. Only a quick try may use one.
_ASSUMED = "-assumed"


def snapshot_for(
    mirror: Mirror, sandbox: Sandbox, commit: str, cancelled: Callable[[], bool], *, quick: bool = False
) -> Tree:
    """Find or make the snapshot for `commit`. Another commit's is reused if nothing that set-up used differs."""
    key = inputs_of_setup(mirror, sandbox, commit).key
    with holding(named_lock(mirror.state, key), cancelled):
        snapshot = next(_reusable(mirror, sandbox.config, key, commit, quick), None)
        snapshot = snapshot or _make(mirror, sandbox, f"{key}-{commit}", commit, cancelled, quick)
        (snapshot.folder / "users").mkdir(exist_ok=True)
        (snapshot.folder / "users" / _user(quick)).touch()
        snapshot.folder.touch()
    return snapshot


def snapshots_for(mirror: Mirror, sandbox: Sandbox, commit: str, *, quick: bool = False) -> list[Tree]:
    """The snapshot that `snapshot_for` would find, if there is one."""
    key = inputs_of_setup(mirror, sandbox, commit).key
    return list(islice(_reusable(mirror, sandbox.config, key, commit, quick), 1))


def is_in_use(snapshot: Path) -> bool:
    """Whether a process that is still alive took it in the last hour. This process's own quick tries do not count."""
    # Importing psutil would slow down every command of the CLI.
    import psutil

    return any(
        user.name != _user(quick=True)
        and user.stat().st_mtime > time.time() - IN_USE_SECONDS
        and psutil.pid_exists(int(user.name.partition("-")[0]))
        for user in (snapshot / "users").glob("*")
    )


def _user(quick: bool) -> str:
    return f"{os.getpid()}-quick" if quick else str(os.getpid())


def _reusable(mirror: Mirror, config: Config, key: str, commit: str, quick: bool) -> Iterator[Tree]:
    """The snapshots that fit, those that assume nothing first."""
    folders = sorted((mirror.state / "snapshots").glob(f"{key}-*"), key=lambda one: (one.name.endswith(_ASSUMED), one))
    for folder in folders:
        if (quick or not folder.name.endswith(_ASSUMED)) and _is_reusable(config, mirror, Tree(folder), commit):
            yield Tree(folder)


def _is_reusable(config: Config, mirror: Mirror, snapshot: Tree, commit: str) -> bool:
    installation = installation_in(snapshot)
    if not (installation and mirror.git.resolve(installation.commit)):
        return False
    # The path to the downloads is absolute, so it is wrong once the state folder has moved.
    if installation.folder != str(snapshot.folder):
        return False
    return not outdating(config, mirror, installation, commit, known_generator(mirror.state, snapshot.folder.name))


def _make(mirror: Mirror, sandbox: Sandbox, name: str, commit: str, cancelled: Callable[[], bool], quick: bool) -> Tree:
    with scratch_folder(mirror.state) as folder:
        tree = Tree(folder / "snapshot")
        resumption = Resumption(mirror, sandbox, commit, folder, quick)
        if resumption.restore(tree, cancelled):
            # The copies are new to git's index, so `git status` in set-up would seem to read them all.
            sandbox.run_script(tree, Command("git update-index -q --refresh || true"))
        else:
            tree.home.mkdir()
            clone(mirror, tree.repo, commit, [commit])
            check_out(mirror, sandbox, tree, commit, commit)
        snapshot = Tree(mirror.state / "snapshots" / (name + _ASSUMED if resumption.start.assumed else name))
        run_setup(mirror, sandbox, tree, commit, cancelled, snapshot.folder, resumption)
        sandbox.run_script(tree, Command(_strip_script(mirror.submodules.filled(commit, commit))))
        set_downloads_aside(tree)
        snapshot.folder.parent.mkdir(exist_ok=True)
        if snapshot.folder.exists():
            snapshot.folder.rename(folder / "old")
        tree.folder.rename(snapshot.folder)
    return snapshot


def _strip_script(submodules: list[str]) -> str:
    """A script that removes every file that git tracks. What set-up built inside a submodule stays."""
    lines = ["set -e"]
    for folder in [*(f"{path}/" for path in reversed(submodules)), ""]:
        inner = shlex.join(path.removeprefix(folder) for path in submodules if path.startswith(folder))
        enter = f"cd {shlex.quote(f'./{folder}')}"
        lines.append(f"({enter} && git update-index --force-remove -- {inner} && {_REMOVE_TRACKED})")
    return "\n".join(lines)


def keep_latest(state: Path) -> None:
    """Remove all but the latest snapshots. This is for a worker, which cannot know which ones tickets need."""
    remove_snapshots(state, keep=_KEPT_SNAPSHOTS, idle_seconds=IN_USE_SECONDS)


def remove_snapshots(
    state: Path, *, keep: int = 0, idle_seconds: float = 0, is_needed: Callable[[Path], bool] = lambda folder: False
) -> None:
    """As `remove_old`, for the snapshots and what is known of their generators."""
    for folder in remove_old(
        state / "snapshots", keep=keep, idle_seconds=idle_seconds, is_needed=is_needed, lock=_key_of
    ):
        generator_file(state, folder.name).unlink(missing_ok=True)


def _key_of(snapshot: Path) -> str:
    return snapshot.name.partition("-")[0]
