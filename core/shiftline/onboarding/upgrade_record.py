"""This release's starter notes, and a vault's record of those that it was last given."""

import json
import re
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shiftline.errors import ShiftlineError, describe
from shiftline.onboarding.defaults import WRITTEN_DEFAULTS

RECORD_NAME = ".shiftline-release.json"
_PACKAGED = Path(__file__).parent / "starter"
STARTER = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / "vault"
# This release wrote no record, so its notes are kept in the package. A later release's are in the vault's record.
_FIRST_RELEASE = "0.1.0"
FIRST_NOTES = Path(__file__).parent / "upgrade_bases" / _FIRST_RELEASE


class Record(BaseModel):
    """`notes` are the starter notes' texts by path, which are the bases of the next merge.

    `defaults` are the settings that the vault was given once, so that one which the operator removes stays removed.
    """

    release: str
    defaults: list[str]
    notes: dict[str, str]

    def encoded(self) -> bytes:
        return f"{json.dumps(self.model_dump(), indent=2, ensure_ascii=False)}\n".encode()

    def is_newer_than(self, other: "Record") -> bool:
        return _numbers(self.release) > _numbers(other.release)


def this_release() -> Record:
    from importlib.metadata import version

    return Record(release=version("shiftline"), defaults=sorted(WRITTEN_DEFAULTS), notes=_notes_in(STARTER))


def first_release() -> Record:
    return Record(release=_FIRST_RELEASE, defaults=[], notes=_notes_in(FIRST_NOTES))


def parse_record(content: bytes | None) -> Record:
    """A vault's record. A vault that has none was made by the first release."""
    if content is None:
        return first_release()
    try:
        return Record.model_validate_json(content.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise ShiftlineError(
            f"{RECORD_NAME} cannot be read: {describe(error)}\nRestore it from the vault's git history."
        ) from None


def _notes_in(folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("*.md"))
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
