"""Merging two histories of a vault. No file is ever left with conflict markers, and no version is dropped."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.log import log
from shiftline.vault.notes import Note, NoteError, parse

CONFLICTS = "conflicts/"
Parts = dict[str, str]


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, dict[str, str]]:
    """The merged tree, and for each file with a conflict, the path at which their version is kept.

    Where both sides changed the same part of a file, the file itself gets our version.
    """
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
        base_blob = git.blob(base, path)
        our_blob = git.blob(ours, path)
        their_blob = git.blob(theirs, path)
        if base_blob and our_blob and their_blob and path.endswith(".md"):
            texts = [git.attempt("cat-file", "blob", blob).out for blob in (base_blob, our_blob, their_blob)]
            if versions := merge_note(git, *texts):
                our_blob, their_blob = map(git.store, versions)
        if our_blob or their_blob:
            blobs[path] = our_blob or their_blob
        if our_blob and their_blob and our_blob != their_blob:
            # If each side added a ticket under the same name, they are two tickets, and both stay on the board.
            folder = "" if path.startswith("tickets/") and not base_blob else CONFLICTS
            original = PurePosixPath(path)
            copy = original.with_name(f"{original.stem}.{their_blob[:7]}{original.suffix}")
            copies[path] = f"{folder}{copy}"
            blobs[copies[path]] = their_blob
    if blobs:
        tree = git.tree_with(tree, blobs)
    return tree, copies


def merge_note(git: Git, old: str, mine: str, other: str) -> tuple[str, str] | None:
    """Two merged notes: one takes my side of each conflict, one takes the other's. None if they cannot be parsed.

    Git sees a conflict when neighbouring lines change, as when the line sets a lane and a person sets a priority.
    So each field and each section is merged separately.
    """
    try:
        notes = [parse(text) for text in (old, mine, other)]
    except NoteError as error:
        log.info("a note cannot be merged field by field: %s", error)
        return None
    if any(note.closing is None or "\ufffd" in note.source for note in notes):
        return None
    ours = notes[1]
    closing = ours.lines[ours.body_start - 1].rstrip("\r\n") + ours.newline

    def version(side: str) -> str:
        fields = _merge_parts(
            list(map(_fields, notes)), lambda our_text, _, their_text: our_text if side == "--ours" else their_text
        )
        sections = _merge_parts(list(map(_sections, notes)), lambda *texts: _merge_text(git, side, *texts))
        return ours.bom + "".join(fields) + closing + ours.newline.join(filter(None, sections))

    return version("--ours"), version("--theirs")


def _merge_parts(versions: list[Parts], resolve: Callable[[str, str, str], str]) -> list[str]:
    """Merge the base's, our and their parts. `resolve` is given our, the base's and their text for each conflict."""
    merged = []
    for key in dict.fromkeys([*versions[1], *versions[2]]):
        base, ours, theirs = (parts.get(key, "") for parts in versions)
        if ours == base:
            merged.append(theirs)
        elif theirs in (base, ours):
            merged.append(ours)
        else:
            merged.append(resolve(ours, base, theirs))
    return merged


def _fields(note: Note) -> Parts:
    """The front matter's lines by key, each with the comments after it. The opening `---` has the empty key."""
    starts = {"": 0} | {key: field.start for key, field in note.fields.items()}
    ends = [*list(starts.values())[1:], note.body_start - 1]
    return {key: "".join(note.lines[start:end]) for (key, start), end in zip(starts.items(), ends, strict=True)}


def _sections(note: Note) -> Parts:
    """The body's text by heading. The blank line between two sections belongs to neither."""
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
