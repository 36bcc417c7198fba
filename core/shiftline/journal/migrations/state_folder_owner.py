"""Up to release 0.2.0 a state folder did not name its vault, so a vault and its copies shared one folder.

This gives the folder to a vault that has run on this machine. If the vault being opened has, it claims it as usual.
"""

import os
from pathlib import Path

from shiftline.disk import replace_file, state_home
from shiftline.journal.files import has_id
from shiftline.journal.migrations.stored import StoredEvents


def migrate(stored: StoredEvents) -> None:
    state = state_home() / stored.journal_id
    known = [Path(os.fsdecode(entry.read_bytes())) for entry in state_home().glob("products/*/[!.]*")]
    if (state / "vault").exists() or not (state / "mirror.git").exists():
        return
    if any(vault.exists() and vault.samefile(stored.folder.parent) for vault in known):
        return
    if owner := next((vault for vault in known if has_id(vault / ".shiftline/journal.db", stored.journal_id)), None):
        replace_file(state / "vault", os.fsencode(owner))
