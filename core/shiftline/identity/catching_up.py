"""Catching up with the product after a vault was restored, copied or separated from its state folder."""

import re

from shiftline.disk import state_home
from shiftline.identity.state import MIRROR
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Merged, Pushed, SentBack, SetupApproved
from shiftline.journal.identity import IdsReserved, Origin, used_ids
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import void_and_move
from shiftline.merging.changes import replace_branch
from shiftline.repo.mirror import Mirror
from shiftline.requests.types import type_of
from shiftline.trees.making import Trees
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import number_of

_LOST = "its work is neither on this machine nor in the product"
_NO_COMMIT = "its commit is neither on this machine nor in the product"
_TRAILER = re.compile(r"(?m)^\s*Ticket: (T-\d{1,6})$")


def catch_up(vault: Vault, journal: Journal, trees: Trees) -> None:
    """Reserve the product's ticket ids, and recover lost branches. Raises if the product cannot be reached."""
    origin = Origin.of(journal)
    base = trees.mirror.fetch_base()
    _reserve_ids(journal, trees.mirror, base, origin.earlier_id)
    if origin.lost_state:
        _recover_work(vault, journal, trees, base)
    origin.model_copy(update={"behind": False, "lost_state": False}).save(journal)


def _reserve_ids(journal: Journal, mirror: Mirror, base: str, earlier_id: str) -> None:
    """Reserve the ids of later tickets, found in the product's branches and merges or in the earlier state folder."""
    names = list(mirror.all_branches())
    names += _TRAILER.findall(mirror.git("log", "--format=%B", "--no-show-signature", "--grep=Ticket: T-", base))
    if earlier_id and (state := state_home() / earlier_id).exists():
        names += mirror.git.at(state / MIRROR).attempt("for-each-ref", "--format=%(refname)").out.split()
        names += [folder.name for folder in state.glob("workspaces/*")]
    highest = max((number_of(name.rpartition("/")[2]) for name in names), default=0)
    if highest > max(map(number_of, used_ids(journal)), default=0):
        journal.append(IdsReserved(highest=f"T-{highest}"))


def _recover_work(vault: Vault, journal: Journal, trees: Trees, base: str) -> None:
    """Restore the branches of unmerged tickets from the product, and void the requests whose commits are lost."""
    mirror = trees.mirror
    unmerged = [ticket for ticket, place in views.places(journal).items() if place.lane != Lane.DONE]
    mirror.branches(unmerged)
    with vault.locked():
        lost = {ticket for ticket in unmerged if not _put_back(journal, trees, ticket, base)}
        for request in views.unsettled(journal):
            commit = type_of(request).needed_commit()
            if commit and mirror.git.resolve(commit):
                mirror.pin(commit)
            elif commit:
                transition = transitions.SENT_BACK if request.ticket in lost else transitions.RECHECKED
                void_and_move(vault, journal, request, f"It is withdrawn, since {_NO_COMMIT}.", transition, _NO_COMMIT)
        for ticket in sorted(lost):
            journal.append(SentBack(ticket=ticket, by=LINE, headline=_LOST, free=True, blameless=True))


def _put_back(journal: Journal, trees: Trees, ticket: str, base: str) -> bool:
    """Give the ticket its branch in the mirror again. False if its latest change is lost."""
    mirror = trees.mirror
    approved = journal.latest(SetupApproved, ticket)
    if approved and not mirror.git.resolve(approved.commit):
        journal.append(SetupApproved(ticket=ticket, commit=base, base=base))
    entries = journal.entries([Built, Merged], ticket=ticket, last=1)
    built = entries[0].event if entries else None
    if not isinstance(built, Built):
        return True
    known = [built.commit, *(pushed.commit for pushed in journal.events(Pushed, ticket=ticket, last=1))]
    found = next(filter(mirror.git.resolve, known), None)
    if found is None:
        return False
    tip, git = mirror.tip(ticket), mirror.git
    # During rework, a branch that has diverged from the last build holds later work, and is kept.
    in_rework = journal.entries([SentBack], ticket=ticket, after=entries[0].seq, last=1)
    if not (tip and (git.is_ancestor(found, tip) or (in_rework and not git.is_ancestor(tip, found)))):
        replace_branch(trees, ticket, found)
    return found == built.commit
