"""One file that holds a line's vault, journal, transcripts, pictures and branches, and a line made from such a file."""

import shutil
import subprocess
import tarfile
import uuid
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from shiftline.boundary.checkouts import Checkouts
from shiftline.config import CONFIG_NAME
from shiftline.disk import state_home
from shiftline.environment import env_path
from shiftline.errors import ShiftlineError
from shiftline.journal.events import OPERATOR, PauseSet
from shiftline.journal.restoring import reopen_decisions
from shiftline.journal.store import Journal
from shiftline.lifecycle.moves import Lanes
from shiftline.secrets import NO_SECRETS
from shiftline.vault.store import PRIVATE

_JOURNAL, _MIRROR = f"{PRIVATE}/journal.db", "mirror.git"


def save(lanes: Lanes, checkouts: Checkouts, file: Path) -> None:
    """Notes and journal are of one moment. Branches and transcripts are of a later one, as they are after a crash."""
    vault, keys = lanes.vault, env_path(lanes.vault.root, checkouts.config)
    if file.resolve().is_relative_to(vault.root):
        raise ShiftlineError("Put the backup outside the vault.")
    if file.exists() or not file.parent.is_dir():
        raise ShiftlineError(f"{file} exists already." if file.exists() else f"There is no folder {file.parent}.")

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in (vault.private, keys) or name == "index.lock"]

    lanes.journal.verify(every_page=True)
    with TemporaryDirectory(dir=file.parent, prefix=".shiftline-") as name:
        stage, draft = Path(name, "stage"), Path(name, "draft")
        with vault.locked():
            shutil.copytree(vault.root, stage / "vault", symlinks=True, ignore=left_out)
            lanes.journal.copy_to(stage / "vault" / _JOURNAL)
        if checkouts.mirror.git.folder.exists():
            checkouts.mirror.copy_to(stage / _MIRROR)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=3) as archive:
            for part in stage.iterdir():
                archive.add(part, part.name)
            for kept in sorted([*vault.transcripts.glob("*.jsonl"), *vault.artifacts.files()]):
                archive.add(kept, f"vault/{kept.relative_to(vault.root)}")
        draft.rename(file)


def restore(file: Path, vault: Path) -> None:
    """The new line is paused, and shares no state with the one that was saved, which may still be running."""
    if vault.exists() and any(vault.iterdir()):
        raise ShiftlineError(f"{vault} is not empty. Restore into a new folder.")
    vault.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=vault.parent, prefix=".shiftline-") as name:
        # Early releases of Python 3.11 would let a member out of the folder.
        done = subprocess.run(["tar", "-xzf", file.resolve(), "--no-same-owner"], cwd=name, capture_output=True)
        saved = Path(name, "vault")
        if done.returncode or not ((saved / CONFIG_NAME).is_file() and (saved / _JOURNAL).is_file()):
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0] or "it holds no vault"
            raise ShiftlineError(f"{file} is not a whole backup: {cause}.")
        with closing(Journal(saved / _JOURNAL, NO_SECRETS)) as journal:
            journal.query("UPDATE meta SET value = ? WHERE key = 'id'", identity := uuid.uuid4().hex[:12])
            reopen_decisions(journal, "It was decided before the backup, and may have been carried out since.")
            journal.append(PauseSet(paused=True, by=OPERATOR))
        if Path(name, _MIRROR).exists():
            (state_home() / identity).mkdir(parents=True, mode=0o700)
            shutil.move(Path(name, _MIRROR), state_home() / identity)
        saved.replace(vault)
