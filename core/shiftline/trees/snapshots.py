"""Snapshots of what set-up installed. Each is made once, and every tree gets its own copy."""

import shlex
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from filelock import Timeout

from shiftline.config import Config
from shiftline.log import ignoring
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.checking_out import check_out
from shiftline.trees.cloning import clone
from shiftline.trees.copies import fill_from
from shiftline.trees.downloads import set_downloads_aside
from shiftline.trees.generators import known_generator
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.installing import INSTALLATION, installation_in, run_setup
from shiftline.trees.outdating import outdating

_KEPT_SNAPSHOTS = 3
_IN_USE_SECONDS = 3600
_REMOVE_TRACKED = "git rm -rqf --ignore-unmatch . && rm -rf .git"


def copy_snapshot(mirror: Mirror, sandbox: Sandbox, tree: Tree, commit: str, cancelled: Callable[[], bool]) -> None:
    """Put the result of set-up on `commit` into an empty tree."""
    snapshot = snapshot_for(mirror, sandbox, commit, cancelled)
    _prune(mirror.state)
    with scratch_folder(mirror.state) as spare_room:
        fill_from(snapshot, tree, spare_room)
    shutil.copyfile(snapshot.folder / INSTALLATION, tree.folder / INSTALLATION)


def snapshot_for(mirror: Mirror, sandbox: Sandbox, commit: str, cancelled: Callable[[], bool]) -> Tree:
    """Find or make the snapshot for `commit`. Another commit's is reused if nothing that set-up used differs."""
    key = inputs_of_setup(mirror, sandbox, commit).key
    with holding(named_lock(mirror.state, key), cancelled):
        known = map(Tree, sorted((mirror.state / "snapshots").glob(f"{key}-*")))
        snapshot = next((one for one in known if _is_reusable(sandbox.config, mirror, one, commit)), None)
        snapshot = snapshot or _make(
            mirror, sandbox, Tree(mirror.state / "snapshots" / f"{key}-{commit}"), commit, cancelled
        )
        snapshot.folder.touch()
    return snapshot


def _is_reusable(config: Config, mirror: Mirror, snapshot: Tree, commit: str) -> bool:
    installation = installation_in(snapshot)
    if not (installation and mirror.git.resolve(installation.commit)):
        return False
    # The path to the downloads is absolute, so it is wrong once the state folder has moved.
    if installation.folder != str(snapshot.folder):
        return False
    return not outdating(config, mirror, installation, commit, known_generator(mirror.state, snapshot.folder.name))


def _make(mirror: Mirror, sandbox: Sandbox, snapshot: Tree, commit: str, cancelled: Callable[[], bool]) -> Tree:
    with scratch_folder(mirror.state) as folder:
        tree = Tree(folder / "snapshot")
        tree.home.mkdir(parents=True)
        clone(mirror, tree.repo, commit, [commit])
        check_out(mirror, sandbox, tree, commit, commit)
        run_setup(mirror, sandbox, tree, commit, cancelled, snapshot.folder)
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


def _prune(state: Path) -> None:
    with ignoring(FileNotFoundError, Timeout, doing="remove an old snapshot, which another tree had reached first"):
        newest_first = sorted((state / "snapshots").iterdir(), key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_KEPT_SNAPSHOTS:]:
            lock = named_lock(state, folder.name.partition("-")[0])
            with scratch_folder(state) as trash, lock.acquire(blocking=False):
                if folder.stat().st_mtime < time.time() - _IN_USE_SECONDS:
                    folder.rename(trash / "old")
