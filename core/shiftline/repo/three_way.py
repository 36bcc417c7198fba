"""Merging two commits in a bare repository, where git reads no `.gitattributes`."""

import json
from dataclasses import replace
from tempfile import NamedTemporaryFile

from shiftline.config.globs import escape_glob
from shiftline.errors import ShiftlineError
from shiftline.git import Git


def merge(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the paths that conflict. Of the merge drivers, only the built-in `union` is used."""
    tree, conflicts = plain_merge(git, ours, theirs)
    if not (conflicts and (union := git.with_attribute(ours, conflicts, "merge", "union"))):
        return tree, conflicts
    with NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(f'/{escape_glob(path)}', ensure_ascii=False)} merge=union\n" for path in union)
        file.flush()
        tree, conflicts = plain_merge(replace(git, config=(("core.attributesFile", file.name),)), ours, theirs)
    joined = [path for path in union if path not in conflicts]
    return _without_removed_lines(git, tree, joined, ours, theirs), conflicts


def plain_merge(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """As `merge`, with no driver at all."""
    reply = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    tree, *conflicts = reply.out.rstrip("\0").split("\0")
    if reply.code not in (0, 1) or not tree:
        raise ShiftlineError(f"git merge-tree failed (it needs git 2.38 or later): {reply.cause}")
    return tree, (conflicts or ["(a renamed folder)"]) if reply.code else []


def _without_removed_lines(git: Git, tree: str, paths: list[str], ours: str, theirs: str) -> str:
    """`tree` without the lines that one side removed and git's union merge brought back."""
    base = git("merge-base", ours, theirs)

    def lines(commit: str, path: str) -> list[bytes]:
        return (git.read(f"{commit}:{path}") or b"").splitlines(keepends=True)

    blobs = {}
    for path in paths:
        before, mine, other = ({line.strip() for line in lines(side, path)} for side in (base, ours, theirs))
        removed = before - (mine & other) - {b""} if git.blob(ours, path) and git.blob(theirs, path) else set()
        if removed:
            blobs[path] = git.store(b"".join(line for line in lines(tree, path) if line.strip() not in removed))
    return git.tree_with(tree, blobs) if blobs else tree
