"""Paths that are one file on macOS and Windows, where names ignore case. A checkout there loses one of the two."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def new_clash(before: Iterable[str], after: Iterable[str]) -> str:
    """Describe the first clash of names that is in `after` but not in `before`, or return ""."""
    old, new = _with_folders(before), _with_folders(after)
    gained, spellings = set(map(_folded, new - old)), defaultdict(list)
    for path in sorted(path for path in new if _folded(path) in gained):
        spellings[_folded(path)].append(path)
    for paths in spellings.values():
        if paths[1:] and (added := next((path for path in paths if path not in old), None)):
            other = next(path for path in paths if path != added)
            return f"{added} and {other} are the same name on macOS and Windows, which ignore case"
    return ""


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _with_folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        name = path
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found
