"""Moving the product's base branch, wherever the product lives, and finding a change on it."""

from pathlib import Path

from shiftline.errors import Later, ShiftlineError
from shiftline.git import Git
from shiftline.merging.checkout_update import fast_forward
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror

_MOST_CANDIDATES = 30


def move_base(mirror: Mirror, merge: str, base: str) -> bool:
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


def landed_in(mirror: Mirror, tip: str, change: Change) -> str | None:
    """The first commit below `tip` that holds the change, whether it was merged, squashed or cherry-picked."""
    git = mirror.git
    if tip == change.base:
        return None
    paths = [file.path for file in mirror.changes(change.base, change.head)]
    if not paths:
        return None
    if git.is_ancestor(change.head, tip):
        later = git("rev-list", "--first-parent", "--reverse", f"{change.head}..{tip}").split()
        holder = next((commit for commit in later if git.is_ancestor(change.head, commit)), change.head)
        return change.head if git.resolve(f"{holder}^") == change.head else holder
    touching = git("rev-list", "--first-parent", "--reverse", f"{change.base}..{tip}", "--", *paths[:200]).split()
    return next((commit for commit in touching[:_MOST_CANDIDATES] if change.is_in(mirror, commit)), None)


def checkout_of(mirror: Mirror, branch: str) -> Git | None:
    """The operator's work tree that has `branch` checked out. Its files must be updated along with the branch."""
    return checkouts(mirror).get(branch)


def checkouts(mirror: Mirror) -> dict[str, Git]:
    """The operator's work trees, by the branch that each has checked out."""
    repo = Path(mirror.product.repo)
    if not (repo.is_absolute() and repo.is_dir()):
        return {}
    folder, found = repo, dict[str, Git]()
    for field in Git(repo).names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field.startswith("branch refs/heads/"):
            found.setdefault(field.removeprefix("branch refs/heads/"), mirror.git.at(folder))
    return found


def _fast_forward(checkout: Git, mirror: Mirror, merge: str, base: str) -> None:
    mirror.send_to(checkout, merge)
    if checkout.resolve("HEAD") != base:
        raise Later(f"{mirror.product.base} moved in {checkout.folder}.")
    fast_forward(checkout, merge)
