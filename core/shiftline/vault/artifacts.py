"""Pictures that the line keeps for a ticket. Each is named by its content, so it is stored once and never changes."""

import hashlib
import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PICTURE_BYTES = 2_000_000
MAX_TICKET_BYTES = 200_000_000
_NAME = re.compile(r"[\w-]+/[0-9a-f]{24}\.(png|jpeg)")


class NoRoom(ShiftlineError):
    """A ticket has reached its limit of stored pictures."""


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, ticket: str, picture: "Image", max_bytes: int = MAX_PICTURE_BYTES) -> str:
        """Store a picture without its metadata, shrunk to fit `max_bytes`. Returns its name, such as `T-4/1f…a.png`."""
        content, ending = _encoded(picture, max_bytes)
        name = f"{ticket}/{hashlib.sha256(content).hexdigest()[:24]}.{ending}"
        path = self.folder / name
        if path.exists():
            path.touch()
        elif sum(file.stat().st_size for file in self.files(ticket)) + len(content) > MAX_TICKET_BYTES:
            raise NoRoom(f"{ticket} already has {MAX_TICKET_BYTES // 1_000_000} MB of pictures")
        else:
            replace_file(path, content)
        return name

    def read(self, name: str) -> bytes | None:
        """The picture's bytes, or None once retention has removed it."""
        path = self.folder / name
        return path.read_bytes() if _NAME.fullmatch(name) and path.is_file() else None

    def files(self, ticket: str = "*") -> Iterator[Path]:
        return self.folder.glob(f"{ticket}/[0-9a-f]*")


def media_type(name: str) -> str:
    return f"image/{name.rpartition('.')[2]}"


def _encoded(picture: "Image", max_bytes: int) -> tuple[bytes, str]:
    pixels = picture.convert("RGB")
    pixels.info = {}
    ending = "png"
    while True:
        pixels.save(buffer := BytesIO(), ending)
        if buffer.tell() <= max_bytes:
            return buffer.getvalue(), ending
        if ending == "jpeg":
            pixels = pixels.reduce(2)
        ending = "jpeg"
