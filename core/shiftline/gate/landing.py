"""Putting a commit on the product's base branch, wherever the product lives, and seeing that one is there."""

from pathlib import Path

from shiftline.boundary.mirror import Mirror
from shiftline.boundary.trees import Trees
from shiftline.boundary.workspace import discard_workspace
from shiftline.errors import Later, ShiftlineError
from shiftline.gate.lanes import Lanes
from shiftline.git import Git
from shiftline.journal.events import LINE, Merged, RequestClosed
from shiftline.vault.tickets import Card

_MOST_CANDIDATES = 30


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


def landed_in(mirror: Mirror, tip: str, base: str, commit: str) -> str | None:
    """The first commit of the base branch that holds the change from `base` to `commit`: merged, squashed or picked."""
    git = mirror.git
    if tip == base or not (paths := [change.path for change in mirror.changes(base, commit)]):
        return None
    if git.is_ancestor(commit, tip):
        later = git("rev-list", "--first-parent", "--reverse", f"{commit}..{tip}").split()
        holder = next((one for one in later if git.is_ancestor(commit, one)), commit)
        return commit if git.resolve(f"{holder}^") == commit else holder
    touching = git("rev-list", "--first-parent", "--reverse", f"{base}..{tip}", "--", *paths[:200]).split()
    for candidate in touching[:_MOST_CANDIDATES]:
        tree, conflicts = mirror.merge_tree(candidate, commit)
        if not conflicts and not mirror.changes(candidate, tree):
            return candidate
    return None


def conclude(lanes: Lanes, trees: Trees, card: Card, merged: Merged) -> None:
    """Record a merge, clear the ticket's workspace and move it to `done`. It can be begun again."""
    ticket, earlier = card.id or "", lanes.journal.latest(Merged, card.id)
    if not (earlier and earlier.merge == merged.merge):
        lanes.journal.append(merged.model_copy(update={"watched": bool(trees.config.live.production)}))
    how = f" by the rule `{merged.rule}`" if merged.rule else " by hand" * bool(merged.base)
    where = f"into {trees.config.product.base} as {merged.merge[:7]}{how}"
    closes = RequestClosed(ticket=ticket, request=merged.request, outcome="done", text=f"Merged {ticket} {where}.")
    trees.mirror.pin(merged.commit)
    discard_workspace(trees, ticket)
    trees.mirror.forget(ticket)
    lanes.move(card, "done", LINE, f"merged {where}", closes=closes if merged.request else None)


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
