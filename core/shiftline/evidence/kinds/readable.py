"""The files of a change that a person or a reviewer has to read."""

from shiftline.context.assembly import DIFF_TOKENS
from shiftline.context.blocks import tokens_in
from shiftline.evidence.kinds.classify import classify
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.repo.diff import File, as_patch


def lines_to_read(files: list[File], roles: FileRoles) -> int:
    return sum(hunk.size for file in to_be_read(files, roles) for hunk in file.hunks)


def to_be_read(files: list[File], roles: FileRoles) -> list[File]:
    return [file for file in files if roles.of(file) not in ("lock", "generated")]


def shown_to_reviewer(files: list[File], roles: FileRoles) -> list[File]:
    """The files of the reviewer's diff. Translations make way if it would be too long, since code checks them."""
    readable = to_be_read(files, roles)
    if tokens_in(as_patch(readable)) <= DIFF_TOKENS:
        return readable
    translations = set(classify(files, roles).paths("translation"))
    return [file for file in readable if file.path not in translations] or readable
