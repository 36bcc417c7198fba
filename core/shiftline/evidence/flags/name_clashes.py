"""Paths that are one file on macOS and Windows, where names ignore case. A checkout there loses one of the two."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def new_clash(before: Iterable[str], after: Iterable[str]) -> str:
    """Describe the first clash of names that is in `after` but not in `before`, or return ""."""
    old = _with_folders(before)
    spellings = defaultdict(list)
    for path in sorted(_with_folders(after)):
        spellings[unicodedata.normalize("NFC", path).casefold()].append(path)
    for paths in spellings.values():
        if paths[1:] and (added := next((path for path in paths if path not in old), None)):
            other = next(path for path in paths if path != added)
            return f"{added} and {other} are the same name on macOS and Windows, which ignore case"
    return ""


def _with_folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        name = path
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found
