"""Handing a ticket's branch to the operator, and taking in what they commit to it."""

import time
from pathlib import Path

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Carried, Merged, Pushed, RequestClosed, Taken
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket
from shiftline.merging.base_branch import landed_in
from shiftline.merging.changes import change_ending_at, replace_branch
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror
from shiftline.trees.making import Trees
from shiftline.trees.workspace import find_workspace
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, Ticket

RECHECKED = "It will be checked again and come back as a new request."
# A run's command is killed this soon after its ticket has moved.
_STOP_SECONDS = 0.5


def holds_only_merged_work(journal: Journal, ticket: str, tip: str | None) -> bool:
    """Whether the branch's `tip` was merged before. The journal is asked, since git cannot tell after a squash."""
    return any(merged.commit == tip for merged in journal.events(Merged, ticket=ticket))


def moved_tip(journal: Journal, mirror: Mirror, ticket: str, commit: str, pushed: bool = True) -> str | None:
    """The tip of the ticket's branch in the product, if someone has moved it away from `commit`."""
    theirs = mirror.fetch_branch(ticket)
    if theirs is None or theirs == commit or holds_only_merged_work(journal, ticket, theirs):
        return None
    # The line itself has moved the change to a new base, and may not have pushed it yet.
    if any(theirs in (carried.replaces, carried.commit) for carried in journal.events(Carried, ticket=ticket)):
        return None
    if pushed:
        return theirs
    last = journal.latest(Pushed, ticket)
    return None if (last and last.commit == theirs) or mirror.git.is_ancestor(theirs, commit) else theirs


def own_start(mirror: Mirror, ticket: str, base: str, ours: str, theirs: str, merge: str) -> str | None:
    """The base commit on which a branch that was merged by hand starts, or None if that cannot be told.

    A revert undoes everything after this commit, so it must not be older than other people's work on the branch.
    """
    git = mirror.git
    if merge != theirs:
        return git("merge-base", f"{merge}^", theirs)
    # After a fast-forward, the ticket's own commits are identified by their trailer or by the branch's reflog.
    own = set(git("log", "--format=%H", f"--grep=^Ticket: {ticket}$", f"{base}..{theirs}").split())
    if (repo := Path(mirror.product.repo)).is_absolute():
        log = Git(repo).attempt("log", "--walk-reflogs", "--format=%H %gs", f"refs/heads/{mirror.names.of(ticket)}").out
        own |= {row.split()[0] for row in log.splitlines() if row.split()[1:] and row.split()[1].startswith("commit")}
    line = [row.split() for row in git("rev-list", "--first-parent", "--parents", f"{base}..{theirs}").splitlines()]
    if (first := max((n for n, row in enumerate(line) if row[0] in own), default=None)) is None:
        picked = landed_in(mirror, theirs, Change(base, ours))
        return git.resolve(f"{picked}^") if picked == theirs else None
    return next((row[2] for row in line[: first + 1] if row[2:]), line[first][1])


def recheck(
    vault: Vault, journal: Journal, trees: Trees, ticket: Ticket, theirs: str, closes: RequestClosed | None
) -> None:
    """Take the operator's commit `theirs` as the ticket's change, and send it through the checks and the review."""
    mirror = trees.mirror
    earlier = journal.latest(Built, ticket.id)
    ours, handed, note = mirror.tip(ticket.id), journal.latest(Pushed, ticket.id), ""
    # Rework that could not be pushed is missing from the operator's branch, so it is merged in.
    if (
        ours
        and not (handed and mirror.git.is_ancestor(ours, handed.commit))
        and not mirror.git.is_ancestor(ours, theirs)
    ):
        tree, conflicts = mirror.merge_tree(theirs, ours)
        if conflicts:
            note = f"; they conflict with the developer's rework, {ours[:7]}, which is left out"
        else:
            subject = mirror.commits.chore_subject(ticket.id, "merge the developer's rework")
            theirs = mirror.commits.create(tree, [theirs, ours], subject)
    replace_branch(trees, ticket.id, theirs)
    change = change_ending_at(journal, mirror, ticket.id, theirs)
    subjects = mirror.git("log", "-20", "--no-merges", "--format=%s", theirs, f"^{change.base}")
    summary = f"The branch holds commits that were made outside the line. Newest first:\n{subjects}"
    remaining = earlier.remaining if earlier else ""
    journal.append(
        Built(
            ticket=ticket.id,
            commit=theirs,
            base=change.base,
            digest=ticket.digest,
            summary=summary,
            remaining=remaining,
            by=OPERATOR,
        )
    )
    why = f"{mirror.names.of(ticket.id)} has commits of yours{note}"
    move_ticket(vault, journal, ticket.card, transitions.RECHECKED, LINE, why, closes=closes)


def take(vault: Vault, journal: Journal, trees: Trees, card: Card, into: Path | None) -> Path | None:
    """Put the ticket's work on its branch, where the operator can reach it. Returns the checkout, if it is in one."""
    mirror = trees.mirror
    ticket = card.id or ""
    if card.lane == Lane.DONE:
        raise ShiftlineError(f"{ticket} is merged. Its work is on {mirror.product.base}.")
    if decided := views.requests(journal, ticket=ticket, state="decided"):
        raise ShiftlineError(f"{decided[0].id} is being carried out for {ticket}. Try again when it has ended.")
    checkout, base = _checkout(mirror, into), mirror.fetch_base()
    if not any(request.merge for request in views.unsettled(journal, ticket=ticket)):
        if card.lane != Lane.BACKLOG:
            move_ticket(vault, journal, card, transitions.BY_HAND, OPERATOR, "taken", to=Lane.BACKLOG)
            if card.lane == Lane.BUILDING:
                time.sleep(_STOP_SECONDS)
        if workspace := find_workspace(trees, ticket):
            workspace.save_to_branch()
    commit, theirs = mirror.tip(ticket) or base, mirror.claim_branch(ticket, checkout)
    if theirs and not (mirror.git.is_ancestor(theirs, commit) or holds_only_merged_work(journal, ticket, theirs)):
        if not mirror.git.is_ancestor(commit, theirs):
            raise ShiftlineError(f"{mirror.names.of(ticket)} has commits that the line's work lacks. Rename it first.")
        handed = theirs
    else:
        handed = commit
    if checkout:
        _fetch_into(
            checkout, mirror, handed, mirror.names.of(ticket), force=holds_only_merged_work(journal, ticket, theirs)
        )
    elif handed != theirs:
        # This import is late so that an idle wake-up does not load the parsers.
        from shiftline.evidence.pushing import reason_to_hold

        if held := reason_to_hold(trees.config, mirror, commit, theirs):
            raise ShiftlineError(f"{ticket} is not pushed, since {held}. Use --into with a clone of the product.")
        mirror.push(handed, mirror.names.of(ticket), expected=theirs)
    built_on = change_ending_at(journal, mirror, ticket, commit).base
    journal.append(Pushed(ticket=ticket, commit=commit), Taken(ticket=ticket, commit=commit, base=built_on))
    return checkout.folder if checkout else None


def _checkout(mirror: Mirror, into: Path | None) -> Git | None:
    folder = into.expanduser().resolve() if into else Path(mirror.product.repo)
    if folder.is_absolute() and Git(folder).attempt("rev-parse", "--is-inside-work-tree").out.strip() == "true":
        first = mirror.git("rev-list", "--max-parents=0", mirror.fetch_base()).split()[-1]
        if into and not Git(folder).resolve(first) and Git(folder)("rev-parse", "--is-shallow-repository") != "true":
            raise ShiftlineError(f"{folder} is not a clone of the product.")
        return Git(folder)
    if into:
        raise ShiftlineError(f"{folder} is not a git checkout. Give --into a clone of the product.")
    return None


def _fetch_into(checkout: Git, mirror: Mirror, commit: str, branch: str, *, force: bool) -> None:
    """Put `commit` on the checkout's `branch`. Git refuses if that is checked out or, unless forced, has diverged."""
    if not (checkout.resolve(commit) and checkout.is_ancestor(commit, f"refs/heads/{branch}")) or force:
        mirror.send_to(checkout, commit, f"{'+' if force else ''}{commit}:refs/heads/{branch}")
