"""Deleting tickets' branches, which waits for the operator like all that cannot be undone."""

import hashlib

from shiftline.boundary.mirror import branch_of
from shiftline.boundary.trees import Trees
from shiftline.boundary.workspace import discard_workspace, find_workspace
from shiftline.errors import ShiftlineError
from shiftline.gate.branches import spent
from shiftline.gate.landing import checkout_of
from shiftline.gate.lanes import Lanes
from shiftline.journal.causes import PRUNE
from shiftline.journal.events import OPERATOR, RequestOpened
from shiftline.journal.terms import Branch
from shiftline.vault.tickets import Card

_IDLE = ("done", "dropped", "backlog")


def prune_request(lanes: Lanes, trees: Trees, named: list[Card]) -> RequestOpened:
    """Unless tickets are named, it is for the branches that hold nothing but merged work."""
    mirror, branches = trees.mirror, []
    base, listed = mirror.fetch_base(), mirror.branches()
    for card in named or [card for card in lanes.vault.board().cards if card.lane == "done" and card.id in listed]:
        ticket = card.id or ""
        if card.lane not in _IDLE:
            raise ShiftlineError(f"{ticket} is in {card.lane}, and needs its branch. Drop it first.")
        theirs, ours = listed.get(ticket), mirror.tip(ticket)
        landed = bool(theirs and (spent(lanes.journal, ticket, theirs) or mirror.git.is_ancestor(theirs, base)))
        merged = landed and not ours and not find_workspace(trees, ticket)
        if merged or (named and (theirs or ours or find_workspace(trees, ticket))):
            branches.append(Branch(ticket=ticket, commit=theirs or ours or base, merged=merged, pushed=bool(theirs)))
    if not branches:
        raise ShiftlineError("There is no branch to delete." + " Name a ticket to delete unmerged work." * (not named))
    lines = [
        f"{branch_of(one.ticket)} at {one.commit[:7]}, {'merged' if one.merged else 'NOT MERGED'}" for one in branches
    ]
    unmerged = sum(not one.merged for one in branches)
    return RequestOpened(
        kind="delete",
        cause=PRUNE + hashlib.sha256(repr(branches).encode()).hexdigest()[:16],
        title=f"Delete {len(branches)} branch{'es' * (len(branches) > 1)}"
        + f", {unmerged} not merged" * bool(unmerged),
        detail="\n".join(lines),
        by=OPERATOR,
        branches=branches,
    )


def delete(lanes: Lanes, trees: Trees, branches: list[Branch]) -> str:
    """Each goes only if it is as it was shown. It can be begun again."""
    mirror, board, kept = trees.mirror, lanes.vault.board(), []
    listed = mirror.branches()
    for one in branches:
        name, card, theirs = branch_of(one.ticket), board.get(one.ticket), listed.get(one.ticket)
        ours = mirror.tip(one.ticket)
        if card and card.lane not in _IDLE:
            kept.append(f"{name} is kept: {one.ticket} is in {card.lane} now.")
        elif (theirs or ours or one.commit) != one.commit or (one.merged and ours):
            kept.append(f"{name} is kept: it has changed since.")
        elif checkout := checkout_of(mirror, name):
            kept.append(f"{name} is kept: it is checked out in {checkout.folder}.")
        else:
            if theirs:
                mirror.push("", name, expected=theirs)
            discard_workspace(trees, one.ticket)
            mirror.forget(one.ticket)
    return " ".join([f"Deleted {len(branches) - len(kept)} of {len(branches)}.", *kept])
