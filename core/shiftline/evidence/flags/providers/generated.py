"""The flag for an edit to a file that a tool should write, unless the generator was seen to make it."""

from collections.abc import Iterator

from shiftline.evidence.flags.names import GENERATED_EDIT
from shiftline.evidence.flags.subject import Subject
from shiftline.evidence.kinds.file_roles import forbids_edits
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    marks = subject.results.examined.marks if subject.results else []
    regenerated = {mark.path for mark in marks if mark.regenerated}
    for file in subject.files:
        if not (file.old and file.new) or file.old.oid == file.new.oid or file.path in regenerated:
            continue
        role = subject.roles.of(file)
        if role == "generated":
            text = "it is marked as generated, and no generator was seen to make this edit"
            yield Flag(name=GENERATED_EDIT, text=text, path=file.path)
        elif role != "lock" and forbids_edits(file.old):
            yield Flag(name=GENERATED_EDIT, text="its first lines say not to edit it", path=file.path)
