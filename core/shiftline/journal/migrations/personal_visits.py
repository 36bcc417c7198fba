"""Release 0.1.0 kept one time of the last visit for everybody. It goes to the person who opens the vault first."""

import hashlib

from shiftline.journal.migrations.stored import StoredEvents
from shiftline.people import operator_name


def migrate(stored: StoredEvents) -> None:
    if (shared := stored.folder / "visited").exists():
        name = operator_name(stored.folder.parent)
        own = stored.folder / "visits" / hashlib.sha256(name.encode()).hexdigest()[:16]
        own.parent.mkdir(exist_ok=True)
        if not own.exists():
            shared.rename(own)
