"""The flags of a change that has database migrations."""

from collections.abc import Iterable, Iterator

from shiftline.evidence.flags.names import MIGRATION_EDITED
from shiftline.evidence.kinds.touches import deletes_data
from shiftline.evidence.migrations.files import forward_code, runs_once
from shiftline.journal.evidence import Flag
from shiftline.repo.diff import File


def with_migrations(file: File, flags: Iterable[Flag]) -> Iterator[Flag]:
    """A file's flags in such a change, given those that it has in any.

    The card lists the operations, so `schema` only names the file. Dropping a table to undo a migration is no deletion.
    """
    old, new = file.old, file.new
    if old and runs_once(old) and not (new and (new.path, new.oid) == (old.path, old.oid)):
        how = "deleted" if not new else "edited" if new.path == old.path else f"renamed from {old.path}"
        yield Flag(name=MIGRATION_EDITED, text=f"{how}, though a database may have run it", path=file.path)
    for flag in flags:
        if flag.name == "schema":
            yield Flag(name="schema", path=file.path)
        elif flag.name != "deletion" or not runs_once(file.sides[-1]) or deletes_data(forward_code(file)):
            yield flag
