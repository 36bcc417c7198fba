"""The operator asks to delete tickets' branches."""

import hashlib

from shiftline.errors import ShiftlineError
from shiftline.journal.events import OPERATOR, Verdict
from shiftline.journal.record import Record
from shiftline.journal.store import Journal
from shiftline.lifecycle.decision import Decision
from shiftline.merging.base_branch import checkouts
from shiftline.merging.branches import holds_only_merged_work
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.trees.making import Trees
from shiftline.trees.workspace import discard_workspace, find_workspace
from shiftline.vault.lane import IDLE, Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


class PrunedBranch(Record):
    """A ticket's branch to delete, if it is still at `commit`. Unless it is `pushed`, only the line has it."""

    ticket: str
    commit: str
    merged: bool
    pushed: bool = True


class Prune(RequestType):
    type_name: str = "prune"
    kind: str = "delete"
    branches: list[PrunedBranch]

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("deletes these branches and their workspaces", self._delete),
            "rejected": Choice("keeps them", Decision.close),
        }

    def card(self) -> RequestCard:
        undo = "the base holds it" if all(branch.merged for branch in self.branches) else "none, for what is not merged"
        return RequestCard(on_approval=[self.detail], undo=undo)

    def _delete(self, decision: Decision) -> None:
        decision.close(delete(decision.vault, decision.trees, self.branches))


def prune_request(vault: Vault, journal: Journal, trees: Trees, named: list[Card]) -> Prune:
    """The request to delete the branches of the `named` tickets, or else all branches that hold only merged work."""
    mirror = trees.mirror
    branches = []
    base, tips = mirror.fetch_base(), mirror.tips()
    listed = mirror.branches(card.id or "" for card in named or vault.board().cards)
    for card in named or [card for card in vault.board().cards if card.lane == Lane.DONE and card.id in listed]:
        ticket = card.id or ""
        if card.lane not in IDLE:
            raise ShiftlineError(f"{ticket} is in {card.lane}, and needs its branch. Drop it first.")
        theirs, ours = listed.get(ticket), tips.get(ticket)
        landed = bool(
            theirs and (holds_only_merged_work(journal, ticket, theirs) or mirror.git.is_ancestor(theirs, base))
        )
        merged = landed and not ours and not find_workspace(trees, ticket)
        if merged or (named and (theirs or ours or find_workspace(trees, ticket))):
            branches.append(
                PrunedBranch(ticket=ticket, commit=theirs or ours or base, merged=merged, pushed=bool(theirs))
            )
    if not branches:
        hint = "" if named else " Name a ticket to delete unmerged work."
        raise ShiftlineError(f"There is no branch to delete.{hint}")
    lines = [
        f"{mirror.names.of(branch.ticket)} at {branch.commit[:7]}, {'merged' if branch.merged else 'NOT MERGED'}"
        for branch in branches
    ]
    unmerged = sum(not branch.merged for branch in branches)
    title = f"Delete {len(branches)} branches" if branches[1:] else "Delete 1 branch"
    return Prune(
        cause="prune:" + hashlib.sha256(repr(branches).encode()).hexdigest()[:16],
        title=f"{title}, {unmerged} not merged" if unmerged else title,
        detail="\n".join(lines),
        by=OPERATOR,
        branches=branches,
    )


def delete(vault: Vault, trees: Trees, branches: list[PrunedBranch]) -> str:
    """Delete each branch that is still as the request showed it, and return a report. This is safe to repeat."""
    mirror = trees.mirror
    board, tips, checked_out = vault.board(), mirror.tips(), checkouts(mirror)
    kept, going = [], []
    listed = mirror.branches(branch.ticket for branch in branches)
    for branch in branches:
        name, card, theirs = mirror.names.of(branch.ticket), board.get(branch.ticket), listed.get(branch.ticket)
        ours = tips.get(branch.ticket)
        if card and card.lane not in IDLE:
            kept.append(f"{name} is kept: {branch.ticket} is in {card.lane} now.")
        elif (theirs or ours or branch.commit) != branch.commit or (branch.merged and ours):
            kept.append(f"{name} is kept: it has changed since.")
        elif checkout := checked_out.get(name):
            kept.append(f"{name} is kept: it is checked out in {checkout.folder}.")
        else:
            going.append(branch.ticket)
    mirror.delete_branches({mirror.names.of(ticket): listed[ticket] for ticket in going if ticket in listed})
    for ticket in going:
        discard_workspace(trees, ticket)
    mirror.forget(*going)
    return " ".join([f"Deleted {len(going)} of {len(branches)}.", *kept])
