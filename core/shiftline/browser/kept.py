"""What the browser has shown of a base, kept for the next change on that base."""

import hashlib
import os
import time
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from shiftline.browser.finding import find_browser
from shiftline.browser.visiting import Load, Reached, Seen
from shiftline.config.pages import Page
from shiftline.disk import replace_file
from shiftline.log import ignoring
from shiftline.sandbox.old_folders import HOUR, remove_old
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.making import Trees
from shiftline.vault.pictures import BadPicture, open_picture

_KEPT_BASES = 4
_REACHED = TypeAdapter(list[Reached])


class _KeptLoad(BaseModel):
    seen: Seen
    digest: str
    unlike: list[str]


class KeptPages:
    """Anything that is missing, damaged or cannot be written is simply loaded again."""

    def __init__(self, trees: Trees, base: str, setup: str, now: float) -> None:
        settings = trees.config.browser
        assert settings
        browser = find_browser(settings.chromium)
        programs = [browser.chromium, browser.packages, *sorted(Path(__file__).with_name("driver").glob("*.py"))]
        # A page may show the date.
        command = (settings, [(str(path), path.stat().st_mtime) for path in programs], time.gmtime(now)[:3])
        self._folder = trees.state / "pages" / inputs_of_run(trees.mirror, trees.sandbox, base, setup, command).key
        with ignoring(OSError, doing="make room for the base's pages"):
            self._folder.mkdir(parents=True, exist_ok=True)
            os.utime(self._folder)
            remove_old(self._folder.parent, keep=_KEPT_BASES, idle_seconds=HOUR)

    def load_of(self, page: Page) -> tuple[Load, list[str]] | None:
        """The base's load, and the digests of changes' loads that were shown to be steady and unlike it."""
        if self._file(page, "json").exists():
            with ignoring(OSError, ValidationError, BadPicture, doing="read a kept page"):
                kept = _KeptLoad.model_validate_json(self._file(page, "json").read_bytes())
                load = Load(kept.seen, open_picture(self._file(page, "png").read_bytes()))
                # Two tickets may have written one file each.
                return (load, kept.unlike) if load.digest == kept.digest else None
        return None

    def keep_load(self, page: Page, load: Load, unlike: Iterable[str]) -> None:
        if load.picture and not (load.seen.loading or load.seen.failed_step):
            load.picture.save(picture := BytesIO(), "PNG", compress_level=1)
            kept = _KeptLoad(seen=load.seen.model_copy(update={"log": ""}), digest=load.digest, unlike=sorted(unlike))
            self._write(self._file(page, "png"), picture.getvalue())
            self._write(self._file(page, "json"), kept.model_dump_json().encode())

    def reached_from(self, start: Page) -> list[Reached]:
        """What the search found in the session of `start`."""
        if self._file(start, "links").exists():
            with ignoring(OSError, ValidationError, doing="read a kept search"):
                return _REACHED.validate_json(self._file(start, "links").read_bytes())
        return []

    def keep_reached(self, start: Page, reached: Iterable[Reached]) -> None:
        self._write(self._file(start, "links"), _REACHED.dump_json(list(reached)))

    def _file(self, page: Page, ending: str) -> Path:
        return self._folder / f"{hashlib.sha256(str(page).encode()).hexdigest()[:24]}.{ending}"

    def _write(self, file: Path, content: bytes) -> None:
        with ignoring(OSError, doing="keep a page of the base"):
            replace_file(file, content)
