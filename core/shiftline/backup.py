"""One file that holds a line's vault, journal, transcripts and branches, and a line made from such a file."""

import shutil
import subprocess
import tarfile
import uuid
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from shiftline.boundary.trees import Trees
from shiftline.config import CONFIG_NAME
from shiftline.disk import state_home
from shiftline.environment import env_path
from shiftline.errors import ShiftlineError
from shiftline.gate.lanes import Lanes
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, ActionStarted, PauseSet, RequestReopened
from shiftline.journal.store import Journal
from shiftline.vault.store import PRIVATE

_JOURNAL, _MIRROR = f"{PRIVATE}/journal.db", "mirror.git"


def save(lanes: Lanes, trees: Trees, file: Path) -> None:
    """Notes and journal are of one moment. Branches and transcripts are of a later one, as they are after a crash."""
    vault, keys = lanes.vault, env_path(lanes.vault.root, trees.config)
    if file.resolve().is_relative_to(vault.root):
        raise ShiftlineError("Put the backup outside the vault.")
    if file.exists() or not file.parent.is_dir():
        raise ShiftlineError(f"{file} exists already." if file.exists() else f"There is no folder {file.parent}.")

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in (vault.private, keys) or name == "index.lock"]

    with TemporaryDirectory(dir=file.parent, prefix=".shiftline-") as name:
        stage, draft = Path(name, "stage"), Path(name, "draft")
        with vault.locked():
            shutil.copytree(vault.root, stage / "vault", symlinks=True, ignore=left_out)
            lanes.journal.copy_to(stage / "vault" / _JOURNAL)
        if trees.mirror.git.folder.exists():
            trees.mirror.clone(stage / _MIRROR, whole=True)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=3) as archive:
            for part in stage.iterdir():
                archive.add(part, part.name)
            for transcript in sorted(vault.transcripts.glob("*.jsonl")):
                archive.add(transcript, f"vault/{transcript.relative_to(vault.root)}")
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
        with closing(Journal(saved / _JOURNAL)) as journal:
            journal.query("UPDATE meta SET value = ? WHERE key = 'id'", identity := uuid.uuid4().hex[:12])
            _hold(journal)
        if Path(name, _MIRROR).exists():
            (state_home() / identity).mkdir(parents=True, mode=0o700)
            shutil.move(Path(name, _MIRROR), state_home() / identity)
        saved.replace(vault)


def _hold(journal: Journal) -> None:
    """An action that had begun is reported as unknown by the next engine."""
    begun = {event.request for event in journal.events(ActionStarted)}
    reason = "It was decided before the backup, and may have been carried out since."
    for request in views.decided(journal):
        if request.id not in begun:
            journal.append(RequestReopened(ticket=request.ticket, request=request.id, reason=reason))
    journal.append(PauseSet(paused=True, by=OPERATOR))
