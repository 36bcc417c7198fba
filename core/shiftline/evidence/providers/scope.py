"""Flags for files that the ticket did not name, or that lie outside the product's folder."""

from collections.abc import Iterator

from shiftline.evidence.file_roles import within
from shiftline.evidence.subject import Subject
from shiftline.journal.evidence import Flag


def flags(subject: Subject) -> Iterator[Flag]:
    folder = subject.around.config.product.folder
    for file in subject.files:
        if folder and not all(path.startswith(f"{folder}/") for path in file.paths):
            yield Flag(name="out-of-scope", text=f"outside the product's folder, {folder}", path=file.path)
        elif subject.scope and not within(subject.scope, file.paths):
            yield Flag(name="out-of-scope", path=file.path)
