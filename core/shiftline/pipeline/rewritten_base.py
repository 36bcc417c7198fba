"""Moving a ticket's own work onto a base that was reset or rewritten, so that no dropped commit comes back with it."""

from shiftline.agents.stops import GaveUp
from shiftline.journal.events import LINE, OPERATOR, Built, Event, SentBack
from shiftline.merging.changes import change_ending_at, commit_onto, rebuild_on, replace_branch
from shiftline.pipeline.job import Job
from shiftline.repo.change import Change
from shiftline.trees.workspace import find_workspace
from shiftline.vault.tickets import Ticket


def carry_unfinished_work(job: Job, ticket: Ticket, base: str) -> list[str]:
    """Move unfinished work onto a rewritten `base`. Returns the paths that conflicted and were left out."""
    mirror = job.mirror
    workspace = find_workspace(job.trees, job.id)
    if workspace and not mirror.git.is_ancestor(workspace.base, base):
        workspace.save_to_branch()
    tip = mirror.tip(job.id)
    if tip is None:
        return []
    change = change_ending_at(job.journal, mirror, job.id, tip)
    if mirror.git.is_ancestor(change.base, base):
        return []
    tree, conflicts = change.applied_to(mirror, base)
    if conflicts:
        # A file with conflict markers could hold the very text that was dropped.
        tree = mirror.git.tree_with(tree, {path: mirror.git.blob(base, path) for path in conflicts})
    mirror.pin(tip)
    replace_branch(job.trees, job.id, commit_onto(job.mirror, ticket, tree, base).head)
    return conflicts


def carry_built_change(job: Job, ticket: Ticket, built: Built, change: Change) -> list[Event]:
    """The events that move a built change onto a rewritten base. The list is empty if the base was not rewritten."""
    mirror = job.mirror
    base = job.foundation()
    if mirror.git.is_ancestor(change.base, base):
        return []
    tree, conflicts = change.applied_to(mirror, base)
    if not conflicts:
        return [rebuild_on(job.trees, ticket, built, tree, base)]
    headline = f"{mirror.product.base} was rewritten, and the change conflicts with it in {', '.join(conflicts[:3])}"
    if built.by == OPERATOR:
        raise GaveUp(f"{headline}.", f"`shiftline take {job.id}` hands you the branch to rebase.")
    return [SentBack(ticket=job.id, by=LINE, headline=headline, blameless=True)]
