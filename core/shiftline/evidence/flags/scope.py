"""Flags for files that the ticket did not name, or that lie outside the product's folder."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from shiftline.config.globs import within
from shiftline.evidence.kinds.file_roles import FileRoles, holds_tests, is_snapshot
from shiftline.evidence.tests.weakening import doubts_about_tests
from shiftline.journal.evidence import Flag
from shiftline.repo.diff import File

_NOTES = (".md", ".txt", ".log", ".out", ".tmp", ".bak", ".orig", ".rej", ".patch", ".diff")
# Tools look for these by name, so they count even when they are empty.
_MARKERS = ("__init__.py", "py.typed", ".gitkeep", ".keep")
# Release tools collect every file of such a folder into the changelog.
_CHANGELOG_ENTRY = re.compile(r"(.*/)?(\.changeset|changelog\.d|newsfragments|changelogs/unreleased)/[^/]+")


def scope_flags(
    files: list[File], roles: FileRoles, folder: str, scope: Sequence[str], ticket_text: str
) -> Iterator[Flag]:
    """`scope` are the files that the ticket names, and `folder` is the product's folder in its repository."""
    for file in files:
        if folder and not all(path.startswith(f"{folder}/") for path in file.paths):
            yield Flag(name="out-of-scope", text=f"outside the product's folder, {folder}", path=file.path)
        elif scope and not within(scope, file.paths):
            yield Flag(name="out-of-scope", path=file.path)
        elif not scope and _is_stray_file(file, files, roles, ticket_text):
            yield Flag(name="out-of-scope", text="a new file that nothing asks for or refers to", path=file.path)


def added_tests(files: list[File], roles: FileRoles) -> list[str]:
    """The test files to which the change only adds tests."""
    doubted = {doubt.file.path for doubt in doubts_about_tests(files, roles)}
    tests = (file.path for file in files if file.new and not file.paths[1:] and roles.of(file) == "test")
    return [path for path in tests if holds_tests(path) and path not in doubted]


def _is_stray_file(file: File, files: list[File], roles: FileRoles, ticket_text: str) -> bool:
    """True for a stray file: new, covered by no removal trial, and mentioned by neither the ticket nor the change."""
    if not _is_new_and_untried(file, roles) or _CHANGELOG_ENTRY.fullmatch(file.path):
        return False
    path = PurePosixPath(file.path)
    names = [path.name, *([path.stem] if path.stem.isupper() else [])]
    if roles.of(file) == "test" and path.parts[2:]:
        # A test may read every file of a folder.
        names.append(path.parent.name)
    others = (other.new for other in files if not _is_new_and_untried(other, roles))
    texts = [ticket_text, *(side.text for side in others if side and not side.binary)]
    # A ticket may also name just the folder, as in "describe it under docs/".
    in_named_folder = path.parts[1:] and re.search(rf"(?<![\w/]){re.escape(str(path.parent))}/(?![\w/])", texts[0])
    mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])")
    return not (in_named_folder or any(map(mention.search, texts)))


def _is_new_and_untried(file: File, roles: FileRoles) -> bool:
    """True for new files that no removal trial covers, such as prose."""
    if file.old or not file.new:
        return False
    role = roles.of(file)
    if role == "source":
        return not (file.binary or any(file.new.code) or PurePosixPath(file.path).name in _MARKERS)
    return role == "prose" or (role == "test" and file.path.endswith(_NOTES) and not is_snapshot(file.path))
