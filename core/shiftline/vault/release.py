"""This release's starter notes, and a vault's record of those that it was last given."""

import json
import re
from pathlib import Path

from pydantic import BaseModel, ValidationError

from shiftline.errors import ShiftlineError, describe
from shiftline.git import Git

RECORD_NAME = ".shiftline-release.json"
_PACKAGED = Path(__file__).parent / "starter"
STARTER = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / "vault"


class ReleaseRecord(BaseModel):
    """The starter notes that a vault was last given, by path. The next upgrade uses them as its merge bases."""

    release: str
    notes: dict[str, str]

    def encoded(self) -> bytes:
        return f"{json.dumps(self.model_dump(), indent=2, ensure_ascii=False)}\n".encode()

    def is_newer_than(self, other: "ReleaseRecord") -> bool:
        return _numbers(self.release) > _numbers(other.release)


def parse_record(content: bytes) -> ReleaseRecord:
    try:
        return ReleaseRecord.model_validate_json(content.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise ShiftlineError(
            f"{RECORD_NAME} cannot be read: {describe(error)}\nRestore it from the vault's git history."
        ) from None


def was_given(git: Git, path: str) -> bool:
    """Whether a vault ever had this starter note, by its record, or by its history if it never had a record."""
    record = git.folder / RECORD_NAME
    if record.exists():
        return path in parse_record(record.read_bytes()).notes
    committed = git.attempt("log", "--format=", "--name-only", "--no-show-signature", "--", path, RECORD_NAME).out
    return set(committed.split()) == {path}


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
