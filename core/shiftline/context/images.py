"""The images that a ticket embeds, and preparing any picture for a model."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize
from urllib.parse import unquote

from shiftline.context.blocks import Block
from shiftline.models.images import Attachment, image_tokens
from shiftline.vault.artifacts import NoRoom, media_type
from shiftline.vault.links import links_in
from shiftline.vault.pictures import MAX_FILE_BYTES, BadPicture, open_picture
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Ticket

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_TICKET_IMAGES = 8
# Providers shrink anything larger, and limit the size of a whole request.
LONGEST_SIDE, _MAX_BYTES = 1568, 700_000


@dataclass
class TicketImages:
    """`unseen` gives the reason for each image that is not among the `attachments`."""

    attachments: list[Attachment] = field(default_factory=list)
    unseen: dict[str, str] = field(default_factory=dict)

    @property
    def block(self) -> Block:
        lines = [f"You are not shown {label}, because {reason}." for label, reason in self.unseen.items()]
        advice = "If the work depends on what it shows, say so, and do not guess."
        return Block("unseen_images", "\n".join([*lines, advice]) if lines else "")


def attachment(vault: Vault, ticket: str, label: str, picture: "Image") -> Attachment:
    """Shrink a picture and store it for sending to a model. Raises `NoRoom` if the vault's artifacts are full."""
    smaller = picture.copy()
    smaller.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    name = vault.artifacts.keep(ticket, smaller, _MAX_BYTES)
    return {"label": label, "name": name, "type": media_type(name), "width": smaller.width, "height": smaller.height}


def images_of(vault: Vault, notes: Sequence[Ticket], why_blind: str, room: float) -> TicketImages:
    """The images in `notes`, which are a ticket and any feature that it is part of. `room` is in tokens."""
    found = TicketImages()
    for label, (note, link) in dict(_embedded(notes)).items():
        try:
            if why_blind or len(found.attachments) >= MAX_TICKET_IMAGES:
                raise BadPicture(why_blind or f"only the first {MAX_TICKET_IMAGES} images are sent")
            image = attachment(vault, notes[0].id, label, open_picture(_content(vault, note, link)))
            if image_tokens({"images": [*found.attachments, image]}) > room:
                raise BadPicture("the model's window is too small")
            found.attachments.append(image)
        except (BadPicture, NoRoom) as error:
            found.unseen[label] = str(error)
    return found


def _embedded(notes: Sequence[Ticket]) -> Iterator[tuple[str, tuple[Ticket, str]]]:
    for note in notes:
        for number, (link, is_image) in enumerate(links_in(note.note.body), 1):
            if is_image and link and not link.lower().endswith(".md"):
                yield f"inline image {number}" if link.startswith("data:") else unquote(link)[:200], (note, link)


def _content(vault: Vault, note: Ticket, link: str) -> bytes:
    if re.match(r"(?i)https?://|//", link):
        raise BadPicture("it is on the web, and only files in the vault are sent")
    try:
        if link.startswith("data:"):
            return base64.b64decode(unquote(link.partition(",")[2]))
        with _file(vault, (vault.root / note.card.path).parent, unquote(link).strip()).open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError):
        raise BadPicture("it cannot be read") from None


def _file(vault: Vault, folder: Path, link: str) -> Path:
    """Resolve a link as Obsidian does: beside the note, from the vault's root, or as the only file of that name."""
    name = link.replace("\\", "/").lstrip("/")
    for candidate in (folder / name, vault.root / name, folder / re.split(r"[?#]", name)[0]):
        if _is_shareable(vault, candidate):
            return candidate
    ending = _folded(f"/{name}")
    outer = [path for path in vault.root.iterdir() if not path.name.startswith(".")]
    every = (file for path in outer for file in (path, *path.rglob("*")))
    named = [file for file in every if _folded(str(file)).endswith(ending) and _is_shareable(vault, file)]
    if len(named) != 1:
        raise BadPicture("several files in the vault have that name" if named else "the vault has no such file")
    return named[0]


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def _is_shareable(vault: Vault, path: Path) -> bool:
    """Whether `path` is a file in the vault and not hidden. A ticket's text may come from outside."""
    real = path.resolve()
    inside = real.is_relative_to(vault.root) and not any(part[0] == "." for part in real.relative_to(vault.root).parts)
    return inside and real.is_file()
