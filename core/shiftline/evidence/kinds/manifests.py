"""A manifest holds many things. This tells a new package or check setting from a new version number."""

import configparser
import re
from pathlib import PurePosixPath

from shiftline.config import flattened
from shiftline.ecosystems import every
from shiftline.ecosystems.common.packages import ManifestFormat
from shiftline.repo.diff import File, Version

_FORMATS = dict(every(lambda ecosystem: ecosystem.files.formats.items()))
# A version, or a range of them. One in an address, a path or a name is not matched.
_BOUND = r"""(?:[<>=~^!]+\s*|(?<=['"\s,]))v?\d+(?:\.(?:\d+|[x*]))*(?![\w.+/@#:-])"""
_VERSIONS = re.compile(rf"{_BOUND}(?:[\s,]*{_BOUND})*")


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


def package_entries(file: File) -> tuple[list[str], list[str]] | None:
    """What a manifest says of packages, before and after, as `key = value` or as lines.

    None if the file is new, moved or unreadable, or if another of its settings changes too.
    """
    parts = manifest_parts(file)
    if not (file.old and file.new) or file.binary or file.remarks or (parts and parts[1]):
        return None
    form = _FORMATS.get(PurePosixPath(file.path).name)
    before, after = (_entries(side, form) for side in file.sides)
    return before, after


def without_versions(entry: str) -> str:
    """The entry with `<version>` for each version or range. A condition after `;` keeps its numbers."""
    requirement, semicolon, condition = entry.partition(";")
    key, equals, value = requirement.partition(" = ") if re.match(r"\S+ = ", entry) else ("", "", requirement)
    return f"{key}{equals.rstrip()}{_VERSIONS.sub('<version>', ' ' * bool(equals) + value)}{semicolon}{condition}"


def kinds_of_range(entry: str) -> list[str]:
    """The operators of the entry's ranges, and the major version of each upper bound."""
    ranges = _VERSIONS.findall(entry.replace(" = ", " "))
    return [sign for text in ranges for sign in re.findall(r"<=?\s*\d+|[>=~^!*x]+", text)]


def _entries(side: Version, form: ManifestFormat | None) -> list[str]:
    if not (form and form.read):
        return [line for line in side.code if line]
    settings = flattened(form.read(side.text))
    listed = {key: value for key, value in settings.items() if not re.fullmatch(form.describes, key)}
    values = {key: value if isinstance(value, list) else [value] for key, value in listed.items()}
    return sorted((f"{key} = {item}" for key in values for item in values[key]), key=without_versions)


def _parts_by_line(file: File, form: ManifestFormat) -> tuple[list[str], list[str]]:
    packages, settings = list[str](), list[str]()
    for hunk in file.hunks:
        lines = [line for sign in "+-" for line in file.code(hunk, sign) if not re.fullmatch(form.describes, line)]
        if lines and not file.only_comments(hunk):
            named = any(re.search(form.packages, row.text) for row in hunk.rows)
            pinned = any(re.search(r"""['"][\w.-]+ ?[<>~=]=? ?\d""", line) for line in lines)
            (packages if named or pinned else settings).append(f"line {hunk.line}")
    return packages, settings
