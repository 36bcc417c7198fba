"""A tree with some paths changed. Only their folders are read and written, where an index would hold every path."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from shiftline.git.objects import TREE, entry_of

# Git leaves a path with one of these parts out of an index, too.
_NO_NAMES = {"", ".", "..", ".git"}

Folder = dict[str, str]


def edited_tree(
    root: str,
    edits: Mapping[str, str | None],
    read: Callable[[str], Folder],
    write: Callable[[Sequence[Folder]], list[str]],
) -> str:
    """`edits` gives each path's new entry, or None to remove its file. A file and a folder can replace each other."""
    folders: dict[tuple[str, ...], Folder] = {(): read(root)}

    def opened(parts: tuple[str, ...], *, make: bool) -> Folder:
        if parts not in folders:
            parent = opened(parts[:-1], make=make)
            if parent.get(parts[-1], "").startswith(TREE):
                folders[parts] = read(parent[parts[-1]].split()[2])
            elif make:
                folders[parts], parent[parts[-1]] = {}, TREE
        return folders.get(parts, {})

    for path, entry in sorted(edits.items(), key=lambda pair: bool(pair[1])):
        if _NO_NAMES.isdisjoint(path.lower().split("/")):
            parts = tuple(path.split("/"))
            folder = opened(parts[:-1], make=bool(entry))
            if entry:
                if folder.get(parts[-1], "").startswith(TREE):
                    folders = {other: own for other, own in folders.items() if other[: len(parts)] != parts}
                folder[parts[-1]] = entry
            elif not folder.get(parts[-1], TREE).startswith(TREE):
                del folder[parts[-1]]
    for _, group in groupby(sorted(folders.keys() - {()}, key=len, reverse=True), key=len):
        level = list(group)
        for parts, oid in zip(level, write([folders[parts] for parts in level]), strict=True):
            folders[parts[:-1]][parts[-1]] = entry_of(TREE, oid)
            if not folders[parts]:
                del folders[parts[:-1]][parts[-1]]
    return write([folders[()]])[0]
