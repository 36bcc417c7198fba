"""The flag for a change that is too long to read well."""

from collections.abc import Iterator

from shiftline.context.assembly import DIFF_TOKENS
from shiftline.context.blocks import tokens_in
from shiftline.evidence.flags.names import lines_to_read, to_be_read
from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag
from shiftline.repo.diff import as_patch


def flags(subject: Subject) -> Iterator[Flag]:
    lines = lines_to_read(subject.files, subject.roles)
    limit = subject.around.config.evidence.max_lines
    if lines > limit:
        yield Flag(name="oversize", text=f"{lines:,} lines to read, where {limit:,} are read well")
    elif tokens_in(as_patch(to_be_read(subject.files, subject.roles))) > DIFF_TOKENS:
        yield Flag(name="oversize", text="too long for the reviewer to be shown whole")
