"""Opening a vault's journal, and restoring it from its copy when it is missing or damaged."""

import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

from shiftline.journal import views
from shiftline.journal.events import ActionStarted, RequestOpened, RequestReopened
from shiftline.journal.opening import open_request
from shiftline.journal.replica import Replica
from shiftline.journal.store import Damaged, Journal, damage_marker
from shiftline.log import ignoring, log
from shiftline.secrets import Secrets


def open_journal(vault: Path, path: Path, secrets: Secrets) -> Journal:
    """Open the journal, restoring it first if need be. A restore is reported to the operator as a request."""
    if journal := _open_if_sound(vault, path, secrets):
        return journal
    from filelock import FileLock

    with FileLock(path.with_name("restore.lock")):
        return _open_if_sound(vault, path, secrets) or _restore(vault, path, secrets)


def reopen_decisions(journal: Journal, reason: str) -> None:
    """Reopen a restored journal's pending decisions, which may have been carried out. Begun actions are skipped."""
    begun = {event.request for event in journal.events(ActionStarted)}
    for request in views.decided(journal):
        if request.id not in begun:
            journal.append(RequestReopened(ticket=request.ticket, request=request.id, reason=reason))


def _open_if_sound(vault: Path, path: Path, secrets: Secrets) -> Journal | None:
    replica = Replica(vault)
    if not (path.exists() and path.stat().st_size):
        # Transcripts show that a journal was here, even if no copy of it was made.
        was_used = replica.exists() or any(path.with_name("runs").glob("*.jsonl"))
        return None if was_used else Journal(path, secrets)
    if damage_marker(path).exists() and replica.exists():
        return None
    try:
        journal = Journal(path, secrets)
    except Damaged as error:
        if not replica.exists():
            raise
        log.warning("%s", error)
        return None
    with ignoring(sqlite3.DatabaseError, doing="read the journal's copy"):
        if replica.is_ahead_of(journal):
            journal.close()
            return None
    return journal


def _restore(vault: Path, path: Path, secrets: Secrets) -> Journal:
    """Rebuild the journal from its copy. It is written under another name, so that no process opens half of it."""
    replica = Replica(vault)
    draft = path.with_name("restored.db")
    draft.unlink(missing_ok=True)
    fault = "damaged" if path.exists() else "missing"
    aside = path.with_name(f"damaged-{time.time_ns()}.db")
    if replica.exists():
        moment = datetime.fromtimestamp(replica.write_to(draft))
        title = f"The journal was {fault}, and has been restored from its copy."
        detail = f"The copy's last event is from {moment:%Y-%m-%d %H:%M:%S}. Any later request or spend is lost."
    else:
        title = f"The journal was {fault}, and there is no copy of it."
        detail = "Earlier requests and spend are lost. `shiftline backup FILE --restore FOLDER` restores a backup."
    if path.exists():
        detail += f" The damaged file is kept as {aside}."
    with closing(Journal(draft, secrets)) as journal:
        reopen_decisions(journal, "It was decided before the journal was restored, and may have been carried out.")
        cause = f"journal_restored:{time.time_ns()}"
        open_request(
            journal, RequestOpened(type_name="notice", kind="failure", cause=cause, title=title, detail=detail)
        )
    for suffix in ("-wal", "-shm", ""):
        if (old := Path(f"{path}{suffix}")).exists():
            old.replace(f"{aside}{suffix}")
    draft.replace(path)
    damage_marker(path).unlink(missing_ok=True)
    return Journal(path, secrets)
