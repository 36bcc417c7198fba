"""Carrying a stacked change: moving it onto its updated parent or onto the base, without calling a model."""

from shiftline.config import Config
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.evidence.pushing import reason_not_to_push, reason_to_hold
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Carried, Event, Pushed, SentBack
from shiftline.journal.results.own_reviews import OwnReviewed
from shiftline.journal.results.review import Reviewed
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.merging.base_branch import checkout_of
from shiftline.merging.changes import commit_onto, rebuilt, replace_branch
from shiftline.merging.lock_conflicts import Relocked
from shiftline.merging.stacks import current_change, heads_of, parent_merged_as_it_was
from shiftline.repo.change import Change
from shiftline.repo.diff import as_patch, read_change
from shiftline.repo.mirror import Mirror
from shiftline.trees.making import Trees
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Ticket


def carry(journal: Journal, trees: Trees, ticket: Ticket, change: Change, onto: str) -> list[Event]:
    """The events that replace a built change with the same one on `onto`, or that send it back to the developer."""
    mirror = trees.mirror
    tree, conflicts = change.applied_to(mirror, onto)
    if conflicts or not mirror.changes(onto, tree):
        return [_sent_back(mirror, ticket, change, conflicts)]
    return carry_as(journal, trees, ticket, change, tree, onto)


def carry_as(journal: Journal, trees: Trees, ticket: Ticket, change: Change, tree: str, onto: str) -> list[Event]:
    """The events that replace a built change with `tree`, which is that change on `onto`."""
    return _replacing(journal, trees, ticket, change, _committed(journal, trees.mirror, ticket, change, tree, onto))


def carry_request(
    vault: Vault,
    journal: Journal,
    trees: Trees,
    request: Request,
    onto: str,
    parent: str | None,
    settled: Relocked | None = None,
) -> bool:
    """Move a merge request's change onto `onto` if its diff stays the same, so that the request stands.

    `parent` is the ticket whose head `onto` is. With `settled`, the diff may differ in its rebuilt lock files.
    Returns whether it was moved.
    """
    mirror = trees.mirror
    change = current_change(journal, request)
    tree, conflicts = (settled.tree, []) if settled else change.applied_to(mirror, onto)
    if conflicts or not (settled or _edits(mirror, onto, tree) == _edits(mirror, change.base, change.head)):
        return False
    ticket = vault.ticket(vault.board().find(request.ticket or ""))
    moved = _committed(journal, mirror, ticket, change, tree, onto)
    mirror.pin(moved.head)
    carried = Carried(
        ticket=ticket.id, request=request.id, base=onto, commit=moved.head, replaces=change.head, parent=parent
    )
    with vault.locked():
        if not views.unsettled(journal, id=request.id):
            return False
        journal.append(
            carried, *_replacing(journal, trees, ticket, change, moved), *(settled.events if settled else ())
        )
    return True


def needs_carrying_to_base(journal: Journal, config: Config, mirror: Mirror, change: Change, base: str) -> bool:
    """Whether a stacked change must be moved once its parent has merged. A forge always needs that, to rerun CI."""
    if not change.parent:
        return False
    is_on_the_base = mirror.git.is_ancestor(change.base, base) and parent_merged_as_it_was(journal, change)
    return bool(config.forge) or not is_on_the_base


def push_carried(journal: Journal, trees: Trees, request: Request) -> None:
    """Bring the product's branch up to date, if it still holds an earlier commit of this request."""
    config, mirror = trees.config, trees.mirror
    ticket = request.ticket or ""
    head = current_change(journal, request).head
    pushed = journal.latest(Pushed, ticket)
    if not pushed or pushed.commit == head or pushed.commit not in heads_of(journal, request):
        return
    theirs = mirror.claim_branch(ticket)
    if theirs != head:
        if reason_not_to_push(config, mirror):
            return
        is_ours = theirs is None or theirs in heads_of(journal, request)
        if not is_ours or checkout_of(mirror, mirror.names.of(ticket)) or reason_to_hold(config, mirror, head, theirs):
            return
        mirror.push(head, mirror.names.of(ticket), expected=theirs)
    journal.append(Pushed(ticket=ticket, commit=head))


def _committed(journal: Journal, mirror: Mirror, ticket: Ticket, change: Change, tree: str, onto: str) -> Change:
    """Commit the carried change. The operator's commits are kept, unless they would bring other commits with them."""
    built = journal.latest(Built, ticket.id)
    if built and built.by == OPERATOR and mirror.git.is_ancestor(change.base, onto):
        subject = mirror.commits.chore_subject(ticket.id, "merge the work that it is built on")
        return Change(onto, mirror.commits.create(tree, [change.head, onto], subject))
    return commit_onto(mirror, ticket, tree, onto)


def _replacing(journal: Journal, trees: Trees, ticket: Ticket, old: Change, new: Change) -> list[Event]:
    """Put the branch at `new`, and return the events that record it. Reviews are kept, but the checks run again."""
    built = journal.latest(Built, ticket.id)
    assert built
    trees.mirror.pin(old.head)
    replace_branch(trees, ticket.id, new.head)
    events: list[Event] = [rebuilt(built, new).model_copy(update={"disputes": []})]
    for reviewed in (journal.latest(Reviewed, ticket.id), journal.latest(OwnReviewed, ticket.id)):
        if reviewed and reviewed.commit == old.head:
            events.append(reviewed.model_copy(update={"commit": new.head, "fixed": []}))
    return events


def _sent_back(mirror: Mirror, ticket: Ticket, change: Change, conflicts: list[str]) -> SentBack:
    if not conflicts:
        headline = "what it is built on now holds all of its change"
        return SentBack(ticket=ticket.id, by=LINE, headline=headline, free=True, blameless=True)
    files = [file for file in read_change(mirror.git, change.base, change.head) if set(file.paths) & set(conflicts)]
    return SentBack(
        ticket=ticket.id,
        by=LINE,
        headline=f"what it is built on has changed, and they conflict in {', '.join(conflicts[:3])}",
        detail=f"Make your change fit what is there now. In those files it was:\n\n{masked(as_patch(files))}",
        free=True,
        blameless=True,
    )


def _edits(mirror: Mirror, base: str, head: str) -> list[object]:
    """A diff without its line numbers and its unchanged lines."""
    return [
        (
            file.paths,
            [side.mode for side in file.sides],
            file.new.content if file.new and file.binary else None,
            [row.sign + row.text for hunk in file.hunks for row in hunk.rows if row.sign != " "],
        )
        for file in read_change(mirror.git, base, head)
    ]
