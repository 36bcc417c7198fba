"""The records of this release and of the first one, between which an upgrade merges."""

from pathlib import Path

from shiftline.vault.release import STARTER, Record

# This release wrote no record, so its notes are kept in the package. A later release's are in the vault's record.
_FIRST_RELEASE = "0.1.0"
FIRST_NOTES = Path(__file__).parent / "bases" / _FIRST_RELEASE


def this_release() -> Record:
    from importlib.metadata import version

    return Record(release=version("shiftline"), notes=_notes_in(STARTER))


def first_release() -> Record:
    return Record(release=_FIRST_RELEASE, notes=_notes_in(FIRST_NOTES))


def _notes_in(folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("*.md"))
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}
