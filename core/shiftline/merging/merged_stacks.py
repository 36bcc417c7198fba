"""Finding the changes of a stack that were merged together, outside the line."""

from shiftline.journal import views
from shiftline.journal.events import Built, Merged
from shiftline.journal.store import Journal
from shiftline.merging.base_branch import landed_in
from shiftline.merging.stacks import current_change
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror

_RECENT = 200


def merged_with_their_stack(journal: Journal, mirror: Mirror, tip: str) -> list[Merged]:
    """The waiting changes that reached `tip` as part of their stack's branch, the lowest first.

    They are looked for together, since after a squash no commit may hold a lower change in its original form.
    """
    requests = {request.ticket: request for request in views.unsettled(journal) if request.merge}
    changes = {ticket: current_change(journal, request) for ticket, request in requests.items()}
    changes = _taken_out_of_review(journal, changes) | changes
    found: dict[str | None, Merged] = {}
    for top, change in changes.items():
        steps = [top]
        while (below := changes.get(parent := changes[steps[0]].parent)) and below.head == changes[steps[0]].base:
            steps.insert(0, parent)
        start = changes[steps[0]].base
        waiting = [step for step in steps if step in requests]
        if not steps[1:] or start == tip or any(views.is_landing(journal, requests[step]) for step in waiting):
            continue
        theirs = mirror.fetch_branch(top or "")
        head = theirs if theirs and mirror.git.is_ancestor(change.head, theirs) else change.head
        if merge := landed_in(mirror, tip, Change(start, head)):
            for step in waiting:
                own = Change(changes[step].base, head if step == top else changes[step].head)
                at = merge if step == top else landed_in(mirror, merge, own) or merge
                merged = Merged(ticket=step, request=requests[step].id, commit=own.head, merge=at, base=own.base)
                found.setdefault(step, merged)
    return list(found.values())


def _taken_out_of_review(journal: Journal, waiting: dict[str | None, Change]) -> dict[str | None, Change]:
    """The changes that are stacked on the `waiting` ones but have no request, as after a rejection."""
    heads = {change.head: ticket for ticket, change in waiting.items()}
    found: dict[str | None, Change] = {}
    for built in journal.events(Built, last=_RECENT) if heads else ():
        if built.base in heads and built.ticket not in (*waiting, heads[built.base]):
            found[built.ticket] = Change(built.base, built.commit, heads[built.base])
            heads[built.commit] = built.ticket
    return found
