"""Saving a line's vault, journal, transcripts, pictures and branches in one file, and restoring from that file."""

import copy
import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from shiftline.config import CONFIG_NAME
from shiftline.engine import lock
from shiftline.environment import env_path
from shiftline.errors import ShiftlineError
from shiftline.identity.state import MIRROR, renew_id
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, PauseSet
from shiftline.journal.identity import Origin
from shiftline.journal.store import Journal
from shiftline.repo.mirror import Mirror
from shiftline.secrets import NO_SECRETS
from shiftline.trees.making import Trees
from shiftline.trees.workspace import find_workspace, tickets_with_workspaces
from shiftline.vault.store import PRIVATE, Vault

_JOURNAL = f"{PRIVATE}/journal.db"


def save(vault: Vault, journal: Journal, trees: Trees, file: Path) -> None:
    """Write a backup. Its notes and journal are consistent. Branches and transcripts may be newer, as after a crash."""
    keys = env_path(vault.root, trees.config)
    if file.resolve().is_relative_to(vault.root):
        raise ShiftlineError("Put the backup outside the vault.")
    if file.exists() or not file.parent.is_dir():
        raise ShiftlineError(f"{file} exists already." if file.exists() else f"There is no folder {file.parent}.")

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in (vault.private, keys) or name == "index.lock"]

    journal.verify(every_page=True)
    with TemporaryDirectory(dir=file.parent, prefix=".shiftline-") as name:
        stage, draft = Path(name, "stage"), Path(name, "draft")
        with vault.locked():
            shutil.copytree(vault.root, stage / "vault", symlinks=True, ignore=left_out)
            journal.copy_to(stage / "vault" / _JOURNAL)
        unsaved = []
        if trees.mirror.git.folder.exists():
            trees.mirror.copy_to(stage / MIRROR)
            unsaved = _add_unfinished_work(vault, journal, trees, stage)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=3) as archive:
            for part in filter(Path.is_dir, stage.iterdir()):
                archive.add(part, part.name)
            for kept in sorted([*vault.transcripts.glob("*.jsonl"), *vault.artifacts.files()]):
                archive.add(kept, f"vault/{kept.relative_to(vault.root)}")
        draft.rename(file)
    if unsaved:
        raise ShiftlineError("\n".join([f"{file} was saved, but it lacks some unfinished work.", *unsaved]))


def _add_unfinished_work(vault: Vault, journal: Journal, trees: Trees, stage: Path) -> list[str]:
    """Put each workspace's files on its branch in the copy of the mirror. Returns the causes of any failures.

    A workspace that an agent is writing to is left alone, and one whose change is in review holds nothing more.
    """
    staged = copy.copy(trees)
    staged.mirror = Mirror(stage, trees.config.product, vault.secrets)
    engine_runs = lock.is_held(vault.private / lock.DUTY)
    unsaved = []
    for ticket in tickets_with_workspaces(trees.state):
        in_use = engine_runs and views.runs(journal, ticket=ticket, state="running")
        in_review = any(request.merge for request in views.unsettled(journal, ticket=ticket))
        if not (in_use or in_review) and (workspace := find_workspace(staged, ticket)):
            try:
                workspace.save_to_branch()
            except ShiftlineError as error:
                unsaved.append(f"{ticket}: {error}")
    return unsaved


def restore(file: Path, vault: Path) -> None:
    """Unpack a backup as a paused line. It shares no state with the original, which may still be running."""
    if vault.exists() and any(vault.iterdir()):
        raise ShiftlineError(f"{vault} is not empty. Restore into a new folder.")
    vault.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=vault.parent, prefix=".shiftline-") as name:
        # This runs `tar`, since `tarfile` in early releases of Python 3.11 can write outside the folder.
        done = subprocess.run(["tar", "-xzf", file.resolve(), "--no-same-owner"], cwd=name, capture_output=True)
        saved = Path(name, "vault")
        if done.returncode or not ((saved / CONFIG_NAME).is_file() and (saved / _JOURNAL).is_file()):
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0] or "it holds no vault"
            raise ShiftlineError(f"{file} is not a whole backup: {cause}.")
        with closing(Journal(saved / _JOURNAL, NO_SECRETS)) as journal:
            reason = "It was decided before the backup, and may have been carried out since."
            renew_id(journal, Origin(earlier_id=journal.id, behind=True), reason, Path(name, MIRROR))
            journal.append(PauseSet(paused=True, by=OPERATOR))
        saved.replace(vault)
