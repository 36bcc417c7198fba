"""A ticket's own change: the commit that it was built on, and its head. The base branch may have moved since."""

from shiftline.journal import views
from shiftline.journal.events import Built, RunStarted
from shiftline.journal.store import Journal
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror
from shiftline.roles import role_named
from shiftline.trees.making import Trees
from shiftline.trees.workspace import discard_workspace
from shiftline.vault.tickets import Ticket


def change_of(journal: Journal, mirror: Mirror, built: Built) -> Change:
    return Change(built.base, built.commit, parent_at(journal, mirror, built.ticket or "", built.base))


def change_ending_at(journal: Journal, mirror: Mirror, ticket: str, head: str) -> Change:
    """The change for a commit whose base was not recorded, such as unfinished work or the operator's own.

    Git finds the newest commit that it shares with the base branch. If that branch was reset, the ticket was built on
    a later commit, and the commits in between are not part of its change.
    """
    git = mirror.git
    base = mirror.fork_point(head)
    runs = journal.events(RunStarted, ticket=ticket)
    recorded = [run.base for run in runs if role_named(run.agent).writes]
    recorded += [built.base for built in journal.events(Built, ticket=ticket)]
    # The planner's approved packages are committed to the branch before any developer has run.
    recorded += [run.base for run in runs if parent_at(journal, mirror, ticket, run.base)]
    for earlier in dict.fromkeys(recorded):
        if earlier != base and git.is_ancestor(earlier, head) and not git.is_ancestor(earlier, base):
            base = earlier
    return Change(base, head)


def parent_at(journal: Journal, mirror: Mirror, ticket: str, base: str) -> str | None:
    """The other ticket whose change ends at `base`, unless that commit is on the base branch."""
    built = views.builder_of(journal, base) if mirror.holds_unmerged_work(base) else None
    return built.ticket if built and built.ticket != ticket else None


def replace_branch(trees: Trees, ticket: str, head: str) -> None:
    """Move the ticket's branch to `head`, and discard its workspace, which is then out of date."""
    discard_workspace(trees, ticket)
    trees.mirror.keep(ticket, head)


def commit_onto(mirror: Mirror, ticket: Ticket, tree: str, base: str) -> Change:
    """A change of one commit, which holds `tree` and none of the branch's earlier history."""
    message = f"{mirror.commits.subject(ticket.card)}\n\n{ticket.trailers}"
    return Change(base, mirror.commits.create(tree, [base], message))


def rebuilt(built: Built, change: Change) -> Built:
    """A copy of the `Built` event with the commits of `change`."""
    return built.model_copy(update={"commit": change.head, "base": change.base})


def rebuild_on(trees: Trees, ticket: Ticket, built: Built, tree: str, base: str) -> Built:
    """Replace the ticket's branch with one commit of `tree` on `base`. Returns the event that records it."""
    change = commit_onto(trees.mirror, ticket, tree, base)
    replace_branch(trees, ticket.id, change.head)
    return rebuilt(built, change)
