"""A manifest holds many things. This tells a new package or check setting from a new version number."""

import configparser
import re
from pathlib import PurePosixPath

from shiftline.config import flattened
from shiftline.ecosystems import every
from shiftline.ecosystems.common.packages import ManifestFormat
from shiftline.repo.diff import File

_FORMATS = dict(every(lambda ecosystem: ecosystem.files.formats.items()))


def manifest_parts(file: File) -> tuple[list[str], list[str]] | None:
    """The changed keys of a manifest, as (packages, other settings). None if the file has no known format."""
    form = _FORMATS.get(PurePosixPath(file.path).name)
    if len(file.paths) > 1 or not form:
        return None
    if not form.read:
        return _parts_by_line(file, form)
    try:
        before, after = (flattened(form.read(side.text)) if side else {} for side in (file.old, file.new))
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return ["which cannot be read"], ["which cannot be read"]
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    changed = [key for key in changed if not re.fullmatch(form.describes, key)]
    packages = [key for key in changed if re.search(form.packages, key)]
    return packages, [key for key in changed if key not in packages]


def _parts_by_line(file: File, form: ManifestFormat) -> tuple[list[str], list[str]]:
    packages, settings = list[str](), list[str]()
    for hunk in file.hunks:
        lines = [line for sign in "+-" for line in file.code(hunk, sign) if not re.fullmatch(form.describes, line)]
        if lines and not file.only_comments(hunk):
            named = any(re.search(form.packages, row.text) for row in hunk.rows)
            pinned = any(re.search(r"""['"][\w.-]+ ?[<>~=]=? ?\d""", line) for line in lines)
            (packages if named or pinned else settings).append(f"line {hunk.line}")
    return packages, settings
