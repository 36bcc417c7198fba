"""The table of calls gains each one's model and tier. It is rebuilt after any migration, so no event changes."""

from shiftline.journal.migrations.stored import StoredEvents


def migrate(stored: StoredEvents) -> None:
    pass
