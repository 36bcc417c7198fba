"""Merging two histories of a vault. No file is ever left with conflict markers, and no version is dropped."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.vault.notes import Note, NoteError, parse

CONFLICTS = "conflicts/"
Parts = dict[str, str]


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, dict[str, str]]:
    """The merged tree. Where both changed the same part of a file ours stays, and the place of theirs is returned."""
    base = git.attempt("merge-base", ours, theirs).out.strip()
    if not base:
        raise ShiftlineError("The remote holds another history than this vault's. Give the vault an empty repository.")
    reply = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    tree, *conflicts = reply.out.rstrip("\0").split("\0")
    if not tree:
        raise ShiftlineError(f"git merge-tree failed: {reply.cause}")
    blobs: dict[str, str | None] = {}
    copies: dict[str, str] = {}
    for path in conflicts:
        old, mine, other = (git.blob(commit, path) for commit in (base, ours, theirs))
        if old and mine and other and path.endswith(".md"):
            texts = [git.attempt("cat-file", "blob", blob).out for blob in (old, mine, other)]
            if both := merge_note(git, *texts):
                mine, other = map(git.store, both)
        if mine or other:
            blobs[path] = mine or other
        if mine and other and mine != other:
            # Two tickets that were added under one name are two tickets, so both stay on the board.
            folder, name = "" if path.startswith("tickets/") and not old else CONFLICTS, PurePosixPath(path)
            copies[path] = f"{folder}{name.with_name(f'{name.stem}.{other[:7]}{name.suffix}')}"
            blobs[copies[path]] = other
    return git.tree_with(tree, blobs) if blobs else tree, copies


def merge_note(git: Git, old: str, mine: str, other: str) -> tuple[str, str] | None:
    """The merged note twice: with my side of each part that both changed, and with the other's.

    Git sees a conflict where neighbouring lines changed, as when the line sets a lane and a person a priority, so
    each field and each section is merged by itself.
    """
    try:
        notes = [parse(text) for text in (old, mine, other)]
    except NoteError:
        return None
    if any(note.closing is None or "\ufffd" in note.source for note in notes):
        return None
    ours = notes[1]
    closing = ours.lines[ours.body_start - 1].rstrip("\r\n") + ours.newline

    def version(side: str) -> str:
        fields = _merged(list(map(_fields, notes)), lambda here, was, there: here if side == "--ours" else there)
        sections = _merged(list(map(_sections, notes)), lambda *texts: _merge_text(git, side, *texts))
        return ours.bom + "".join(fields) + closing + ours.newline.join(filter(None, sections))

    return version("--ours"), version("--theirs")


def _merged(versions: list[Parts], settle: Callable[[str, str, str], str]) -> list[str]:
    merged = []
    for key in dict.fromkeys([*versions[1], *versions[2]]):
        was, here, there = (parts.get(key, "") for parts in versions)
        merged.append(there if here == was else here if there in (was, here) else settle(here, was, there))
    return merged


def _fields(note: Note) -> Parts:
    """The front matter's lines by key, each with the comments after it. The opening comes first, with no key."""
    starts = {"": 0} | {key: field.start for key, field in note.fields.items()}
    ends = [*list(starts.values())[1:], note.body_start - 1]
    return {key: "".join(note.lines[start:end]) for (key, start), end in zip(starts.items(), ends, strict=True)}


def _sections(note: Note) -> Parts:
    """The body by heading. The blank line that parts one section from the next belongs to neither."""
    texts = re.split(r"(?<=\n)\r?\n(?=## )", "".join(note.lines[note.body_start :]))
    parts = {"": texts[0]}
    for text in texts[1:]:
        heading = text.partition("\n")[0].strip()
        while heading in parts:
            heading += "+"
        parts[heading] = text
    return parts


def _merge_text(git: Git, side: str, *versions: str) -> str:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, text in zip(files, versions, strict=True):
            file.write_bytes(text.encode())
        reply = git.attempt("merge-file", "--stdout", side, *map(str, files))
    if reply.code:
        raise ShiftlineError(f"git merge-file failed: {reply.cause}")
    return reply.out
