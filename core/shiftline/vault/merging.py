"""Merging two histories of a vault. No file is ever left with conflict markers, and no version is dropped."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.vault.notes import Note, NoteError, parse

CONFLICTS = "conflicts/"


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, dict[str, str]]:
    """The merged tree. For each file that could not be merged ours stays, and the place of theirs is returned."""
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
        if mine or other:
            blobs[path] = mine or other
        if not (mine and other):
            continue
        if old and path.endswith(".md") and (merged := _merge_note(git, old, mine, other)) is not None:
            blobs[path] = git.store(merged)
        else:
            # Two tickets that were added under one name are two tickets, so both stay on the board.
            folder, name = "" if path.startswith("tickets/") and not old else CONFLICTS, PurePosixPath(path)
            copies[path] = f"{folder}{name.with_name(f'{name.stem}.{other[:7]}{name.suffix}')}"
            blobs[copies[path]] = other
    return git.tree_with(tree, blobs) if blobs else tree, copies


def _merge_note(git: Git, *blobs: str) -> str | None:
    """Git sees a conflict where neighbouring lines changed, as when the line sets a lane and a person a priority."""
    texts = [git.attempt("cat-file", "blob", blob).out for blob in blobs]
    try:
        old, mine, other = notes = [parse(text) for text in texts]
    except NoteError:
        return None
    if any(note.closing is None or "\ufffd" in note.source for note in notes):
        return None
    parts = [_parts(note) for note in notes]
    merged: dict[str, str] = {}
    for key in dict.fromkeys([*parts[1], *parts[2]]):
        was, here, there = (found.get(key, "") for found in parts)
        if was not in (here, there) and here != there:
            return None
        merged[key] = there if here == was else here
    body = _merge_text(git, *("".join(note.lines[note.body_start :]) for note in (mine, old, other)))
    closing = mine.lines[mine.body_start - 1].rstrip("\r\n") + mine.newline
    return None if body is None else mine.bom + "".join(merged.values()) + closing + body


def _parts(note: Note) -> dict[str, str]:
    """The front matter's lines by key, each with the comments after it. The opening comes first, with no key."""
    starts = {"": 0} | {key: field.start for key, field in note.fields.items()}
    ends = [*list(starts.values())[1:], note.body_start - 1]
    return {key: "".join(note.lines[start:end]) for (key, start), end in zip(starts.items(), ends, strict=True)}


def _merge_text(git: Git, *versions: str) -> str | None:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, text in zip(files, versions, strict=True):
            file.write_bytes(text.encode())
        reply = git.attempt("merge-file", "--stdout", *map(str, files))
    return None if reply.code else reply.out
