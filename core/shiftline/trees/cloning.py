"""Git folders for trees. Each holds the history of the commits that were asked for, and no other ticket's work."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from shiftline.disk import stamp_of
from shiftline.git import Git
from shiftline.git.creating import create_repository
from shiftline.log import ignoring
from shiftline.repo.mirror import BASE, Mirror
from shiftline.sandbox.old_folders import remove_old
from shiftline.sandbox.scratch import keep_as, scratch_folder

_KEPT_HISTORIES = 3
_MOST_PACK_FILES = 60
_IN_USE_SECONDS = 300


def clone(mirror: Mirror, repo: Path, base: str, commits: Sequence[str]) -> None:
    """Make a repository that holds `base` and `commits`, has nothing checked out, and shares no file."""
    git_folder = repo / ".git"
    shutil.copytree(_history_of(mirror, base), git_folder, dirs_exist_ok=True)
    if own := [commit for commit in commits if commit != base]:
        _pack(mirror.git, [*own, f"^{base}"], git_folder)
    mirror.lfs.provide(commits, git_folder)


def _history_of(mirror: Mirror, base: str) -> Path:
    """A git folder with the history and tags of `base`. It is kept, since packing takes far longer than copying."""
    stamps = [stamp_of(mirror.git.folder / name) for name in ("refs/tags", "packed-refs", "shallow")]
    prefix = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    history = mirror.state / "histories" / f"{prefix}-{base}"
    if not history.exists():
        with scratch_folder(mirror.state) as folder:
            _write_history(mirror.git, base, folder, list(history.parent.glob(f"{prefix}-*")))
            keep_as(folder / ".git", history)
        remove_old(history.parent, keep=_KEPT_HISTORIES, idle_seconds=_IN_USE_SECONDS)
    history.touch()
    return history


def _write_history(mirror: Git, base: str, repo: Path, others: list[Path]) -> None:
    git_folder = repo / ".git"
    create_repository(mirror.at(repo), base, f"--initial-branch={BASE}")
    tags = mirror("for-each-ref", f"--merged={base}", "--format=%(objectname) %(refname)", "refs/tags").splitlines()
    held = _share_packs(mirror, base, others, git_folder)
    _pack(mirror, [base, *(row.split()[0] for row in tags), *(f"^{oid}" for oid in held)], git_folder)
    (git_folder / "packed-refs").write_text("\n".join([f"{base} refs/heads/{BASE}", *tags, ""]))
    if (mirror.folder / "shallow").exists():
        shutil.copyfile(mirror.folder / "shallow", git_folder / "shallow")


def _share_packs(mirror: Git, base: str, others: list[Path], git_folder: Path) -> list[str]:
    """Start from the history of an earlier base, so that a merge costs only its own objects. Returns its tips."""
    for other in others:
        files = list(other.glob("objects/pack/pack-*"))
        if len(files) < _MOST_PACK_FILES and mirror.is_ancestor(other.name.partition("-")[2], base):
            with ignoring(OSError, doing="start from an earlier history"):
                for file in files:
                    (git_folder / "objects/pack" / file.name).hardlink_to(file)
                # This comes last, as it is gone if the history was removed meanwhile.
                return [row.split()[0] for row in (other / "packed-refs").read_text().splitlines()]
    return []


def _pack(mirror: Git, revisions: list[str], git_folder: Path) -> None:
    target = git_folder.absolute() / "objects" / "pack" / "pack"
    options = ("--quiet", "--revs", "--non-empty", "--delta-base-offset", "--window=0")
    mirror("pack-objects", *options, str(target), stdin="\n".join([*revisions, ""]))
