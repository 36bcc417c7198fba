"""Putting a merge commit on the product's base branch, wherever the product lives."""

from pathlib import Path

from shiftline.boundary.mirror import Mirror
from shiftline.errors import Later, ShiftlineError
from shiftline.git import Git


def land(mirror: Mirror, merge: str, base: str) -> bool:
    """Move the base branch from `base` to `merge`. False if it is no longer at `base`."""
    try:
        if checkout := checkout_of(mirror, mirror.product.base):
            _fast_forward(checkout, mirror, merge, base)
        else:
            mirror.push(merge, mirror.product.base, expected=base)
    except ShiftlineError:
        # A push can land and still report failure, if the connection drops before the answer.
        now = mirror.fetch_base()
        if now == base:
            raise
        return mirror.git.is_ancestor(merge, now)
    return True


def checkout_of(mirror: Mirror, branch: str) -> Git | None:
    """The operator's work tree that has a branch checked out. Moving the branch alone would show there as a revert."""
    repo = Path(mirror.product.repo)
    if not (repo.is_absolute() and repo.is_dir()):
        return None
    folder = repo
    for field in Git(repo).names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}":
            return Git(folder)
    return None


def _fast_forward(checkout: Git, mirror: Mirror, merge: str, base: str) -> None:
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
    checkout("fetch", *options, str(mirror.git.folder), merge)
    if checkout.resolve("HEAD") != base:
        raise Later(f"{mirror.product.base} moved in {checkout.folder}.")
    reply = checkout.attempt("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", merge)
    if reply.code == 0:
        return
    if in_the_way := [line.strip() for line in reply.err.splitlines() if line.startswith("\t")]:
        raise ShiftlineError(
            f"Your uncommitted {', '.join(in_the_way[:5])} in {checkout.folder} would be overwritten. "
            "Commit, stash or move it, then approve again."
        )
    raise ShiftlineError(f"git could not update {checkout.folder}: {reply.cause}")
