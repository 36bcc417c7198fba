"""The images and other files that an imported note links to. Its text is kept, so they go where its links lead."""

import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from shiftline.importing.plan import ImportPlan
from shiftline.vault.links import links_in

# Outside its note's own folder, an attachment may go only into these, where the line reads nothing.
_MEDIA_FOLDERS = ("assets", "attachments", "diagrams", "figures", "images", "img", "media", "static")


def take_attachments(plan: ImportPlan, found: Collection[Path], note: Path, body: str, root: Path) -> None:
    """Plan to copy the files that a note links to, from its folder or `root`. Missing images are reported."""
    target = plan.accounts[note].target or ""
    for link, is_image in dict(links_in(body)).items():
        name = unquote(re.split(r"[?#]", link)[0])
        if not name or name.lower().endswith(".md") or re.match(r"[A-Za-z][\w+.-]*:|//", name):
            continue
        places = (Path(os.path.normpath(start / name.lstrip("/"))) for start in (note.parent, root))
        file = next((place for place in places if place in found), None)
        wanted = posixpath.normpath(posixpath.join(posixpath.dirname(target), name)).lstrip("/")
        if file is None:
            fault = "it is not among the imported files"
        elif not _may_hold_attachments(wanted, target):
            fault = "its link leads out of the note's folder"
        else:
            if file not in plan.accounts or plan.accounts[file].target != wanted:
                plan.copy(file, "attachment", wanted)
            fault = "" if plan.accounts[file].target else plan.accounts[file].reason
        if fault and (is_image or file):
            plan.remark(note, f"{name} is left out, since {fault}")


def _may_hold_attachments(wanted: str, note: str) -> bool:
    parts = wanted.split("/")
    return parts[0] in (note.partition("/")[0], *_MEDIA_FOLDERS) and not any(part[0] == "." for part in parts)
