"""The flag for a permission check that a change removes."""

from collections.abc import Iterator

from shiftline.evidence.flags.guards import removed_guards
from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    for guard in removed_guards(subject.files, subject.roles):
        if guard.about_access:
            yield Flag(name="access", text=guard.text, path=guard.file.path, line=guard.hunk.line)
