"""The flags that a change's diff raises. The results of the stages raise the others."""

from collections.abc import Collection, Iterator
from itertools import islice

from shiftline.context.assembly import DIFF_TOKENS
from shiftline.context.blocks import tokens_in
from shiftline.evidence.flags.migrations import with_migrations
from shiftline.evidence.flags.names import GENERATED_EDIT
from shiftline.evidence.flags.secret_patterns import added_secrets
from shiftline.evidence.flags.sensitive.files import sensitive_flags
from shiftline.evidence.kinds.classify import classify
from shiftline.evidence.kinds.documents import is_spare
from shiftline.evidence.kinds.file_roles import FileRoles, forbids_edits
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.evidence.kinds.readable import lines_to_read, shown_to_reviewer
from shiftline.evidence.kinds.touches import Surroundings, dependency_flags, touched
from shiftline.evidence.tests.weakening import doubts_about_tests
from shiftline.journal.evidence import Flag
from shiftline.repo.diff import File, as_patch

_MOST_SECRETS_PER_FILE = 20


def diff_flags(
    files: list[File], roles: FileRoles, around: Surroundings, regenerated: Collection[str] = ()
) -> Iterator[Flag]:
    """The flags that the diff raises. `regenerated` are the paths that the product's generator was seen to write."""
    has_migration = any(is_migration(path) for file in files for path in file.paths)
    for file in files:
        flags = touched(file, roles.of(file), around)
        flags = (flag for flag in flags if not (flag.name == "deletion" and is_spare(file, files, roles)))
        yield from with_migrations(file, flags) if has_migration else flags
        for line, kind in islice(added_secrets(file), _MOST_SECRETS_PER_FILE):
            yield Flag(name="secret", text=f"looks like a {kind}", path=file.path, line=line or None)
        if file.path not in regenerated:
            yield from _edit_of_generated_file(file, roles)
    yield from sensitive_flags(files, roles, around)
    yield from dependency_flags(files, around)
    for doubt in doubts_about_tests(files, roles):
        if doubt.weakens:
            yield Flag(name="tests-weakened", text=doubt.text, path=doubt.file.path, line=doubt.hunk.line or None)
    yield from _oversize(files, roles, around.config.evidence.max_lines)


def _oversize(files: list[File], roles: FileRoles, limit: int) -> Iterator[Flag]:
    """Tests and translations do not count toward the limit. Tests must still fit in what the reviewer is shown."""
    kinds = classify(files, roles)
    counted = {path for kind, paths in kinds.files.items() if kind not in ("tests", "translation") for path in paths}
    lines = lines_to_read([file for file in files if file.path in counted], roles)
    if lines > limit:
        yield Flag(name="oversize", text=f"{lines:,} lines to read, where {limit:,} are read well")
    elif kinds.names != ["translation"] and tokens_in(as_patch(shown_to_reviewer(files, roles))) > DIFF_TOKENS:
        yield Flag(name="oversize", text="too long for the reviewer to be shown whole")


def _edit_of_generated_file(file: File, roles: FileRoles) -> Iterator[Flag]:
    if not (file.old and file.new) or file.old.oid == file.new.oid:
        return
    role = roles.of(file)
    if role == "generated":
        text = "it is marked as generated, and no generator was seen to make this edit"
        yield Flag(name=GENERATED_EDIT, text=text, path=file.path)
    elif role != "lock" and forbids_edits(file.old):
        yield Flag(name=GENERATED_EDIT, text="its first lines say not to edit it", path=file.path)
