"""The records of this release and of the first one, between which an upgrade merges."""

from pathlib import Path

from shiftline.vault.release import STARTER, ReleaseRecord

# The first release wrote no record, so its notes are kept in the package. Later ones are in each vault's record.
_FIRST_RELEASE = "0.1.0"
FIRST_NOTES = Path(__file__).parent / "bases" / _FIRST_RELEASE


def this_release() -> ReleaseRecord:
    from importlib.metadata import version

    return ReleaseRecord(release=version("shiftline"), notes=_notes_in(STARTER))


def first_release() -> ReleaseRecord:
    return ReleaseRecord(release=_FIRST_RELEASE, notes=_notes_in(FIRST_NOTES))


def _notes_in(folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("*.md"))
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}
