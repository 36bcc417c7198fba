"""Up to release 0.2.0 a state folder named no vault, so a vault and its copies shared one.

It belongs to a vault that has run on this machine. If that is the one being opened, it claims the folder as usual.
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
