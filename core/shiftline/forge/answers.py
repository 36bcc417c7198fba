"""A cache of a forge's responses. A conditional request that finds no change does not count against GitHub's limit."""

import time
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel

from shiftline.disk import replace_file
from shiftline.log import ignoring

_KEPT_SECONDS = 7 * 86400


class Answer(BaseModel):
    etag: str
    link: str
    text: str


class Answers:
    """The cached responses. They are kept in files, since each wake-up may be a new process."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "forge"

    def get(self, key: str) -> Answer | None:
        if (file := self._file(key)).exists():
            with ignoring(OSError, ValueError, doing="read an earlier answer of the forge"):
                return Answer.model_validate_json(file.read_bytes())
        return None

    def keep(self, key: str, answer: Answer) -> None:
        with ignoring(OSError, doing="keep an answer of the forge"):
            replace_file(self._file(key), answer.model_dump_json().encode())

    def forget_old(self) -> None:
        with ignoring(OSError, doing="delete old answers of the forge"):
            for file in self._folder.glob("*.json"):
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()

    def _file(self, key: str) -> Path:
        return self._folder / f"{sha256(key.encode()).hexdigest()}.json"
