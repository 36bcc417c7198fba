"""Snapshots of what set-up installed. Each is made once, and every tree gets its own copy."""

import json
import shlex
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from filelock import Timeout

from shiftline.boundary.copies import fill_from
from shiftline.boundary.installing import run_setup
from shiftline.boundary.locks import holding, named_lock
from shiftline.boundary.sandbox import Command, Tree
from shiftline.disk import replace_file
from shiftline.log import ignoring

if TYPE_CHECKING:
    from shiftline.boundary.checkouts import Checkouts

_KEPT_SNAPSHOTS = 3
_IN_USE_SECONDS = 3600
# Only an install reads these. The caches of Cargo, Go, Maven, Gradle and Yarn 2 are read by every build, and stay.
_REMOVE_CACHES = """rm -rf .pnpm-store/v*/files; cd
rm -rf .npm/_cacache .cache/yarn .cache/pnpm .local/share/pnpm/store/v*/files .bun/install/cache .bundle/cache
rm -rf .cache/pip .cache/pipenv .cache/pypoetry/cache .cache/pypoetry/artifacts .cache/composer"""
_REMOVE_TRACKED = "git rm -rqf --ignore-unmatch . && rm -rf .git"


def copy_snapshot(checkouts: "Checkouts", tree: Tree, commit: str, cancelled: Callable[[], bool]) -> list[str]:
    """Put the result of set-up on `commit` into an empty tree. Returns the paths that set-up made."""
    snapshot = Tree(checkouts.state / "snapshots" / checkouts.setup_key(commit))
    with holding(named_lock(checkouts.state, snapshot.folder.name), cancelled):
        if not snapshot.folder.exists():
            _make(checkouts, snapshot, commit, cancelled)
        snapshot.folder.touch()
    _prune(checkouts)
    with checkouts.scratch() as spare_room:
        fill_from(snapshot, tree, spare_room)
    installed: list[str] = json.loads((snapshot.folder / "installed.json").read_text())
    return installed


def _make(checkouts: "Checkouts", snapshot: Tree, commit: str, cancelled: Callable[[], bool]) -> None:
    with checkouts.scratch() as folder:
        tree = Tree(folder / "snapshot")
        checkouts.lay_out(tree, commit, commit, cancelled, set_up=False)
        installed = run_setup(checkouts, tree, commit, cancelled)
        filled = [module.path for module in checkouts.submodules.of(commit, commit) if module.available]
        checkouts.run_script(tree, Command(f"{_strip_script(filled)}\n{_REMOVE_CACHES}"))
        replace_file(tree.folder / "installed.json", json.dumps(installed).encode())
        snapshot.folder.parent.mkdir(exist_ok=True)
        tree.folder.rename(snapshot.folder)


def _strip_script(submodules: list[str]) -> str:
    """Removes all that git tracks. What set-up built inside a submodule stays."""
    lines = ["set -e"]
    for folder in [*(f"{path}/" for path in reversed(submodules)), ""]:
        inner = shlex.join(path.removeprefix(folder) for path in submodules if path.startswith(folder))
        enter = f"cd {shlex.quote(f'./{folder}')}"
        lines.append(f"({enter} && git update-index --force-remove -- {inner} && {_REMOVE_TRACKED})")
    return "\n".join(lines)


def _prune(checkouts: "Checkouts") -> None:
    with ignoring(FileNotFoundError, Timeout, doing="remove an old snapshot, which another tree had reached first"):
        newest_first = sorted((checkouts.state / "snapshots").iterdir(), key=lambda folder: -folder.stat().st_mtime)
        for folder in newest_first[_KEPT_SNAPSHOTS:]:
            with checkouts.scratch() as trash, named_lock(checkouts.state, folder.name).acquire(blocking=False):
                if folder.stat().st_mtime < time.time() - _IN_USE_SECONDS:
                    folder.rename(trash / "old")
