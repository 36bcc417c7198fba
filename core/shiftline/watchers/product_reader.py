"""Notices what was done to the product outside the line: merges, commits, reverts, fixes and resets."""

import math
from collections.abc import Callable

from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Merged, RequestClosed
from shiftline.journal.held import held_landings, red_base
from shiftline.journal.store import Journal
from shiftline.lifecycle.moves import notice_move
from shiftline.log import ignoring
from shiftline.merging.base_branch import landed_in
from shiftline.merging.base_health import check_base
from shiftline.merging.branches import RECHECKED, moved_tip, own_start, recheck
from shiftline.merging.changes import change_ending_at
from shiftline.merging.history import notice_lost_merges
from shiftline.merging.merge import record_merge, record_merged_stacks
from shiftline.merging.reverts import notice_reverts
from shiftline.merging.waiting import Waiting, waiting_changes
from shiftline.repo.change import Change
from shiftline.trees.making import Trees
from shiftline.vault.lane import IN_DEVELOPMENT
from shiftline.vault.store import Vault


class ProductReader:
    def __init__(self, vault: Vault, journal: Journal) -> None:
        self._vault = vault
        self._journal = journal
        self._tip = ""
        self._not_landed: set[tuple[str, str]] = set()

    def read(self, trees: Trees, cancelled: Callable[[], bool], *, woken: bool) -> None:
        """Fetch the product and record what changed. Errors are left for the work that needs it to report."""
        mirror = trees.mirror
        waiting = list(waiting_changes(self._journal))
        with ignoring(ShiftlineError, doing="look at the product"):
            listed = mirror.branches(change.ticket for change in waiting) if waiting else {}
            tip = mirror.fetch_base()
            if tip != self._tip:
                with ignoring(ShiftlineError, Interrupted, doing="look for a stack that was merged by hand"):
                    record_merged_stacks(self._vault, self._journal, trees, tip)
            for change in waiting:
                with ignoring(ShiftlineError, Interrupted, doing=f"look at the branch of {change.ticket}"):
                    self._notice(trees, change, tip, listed.get(change.ticket))
            if tip != self._tip:
                with self._vault.locked():
                    notice_reverts(self._vault, self._journal, mirror, tip)
                notice_lost_merges(self._vault, self._journal, mirror, tip)
                self._tip = tip
            if red_base(self._journal) and not views.pause(self._journal):
                # The cause may lie outside the tree, so a wake-up with work to do runs the checks again.
                builds = (card.lane in IN_DEVELOPMENT for card in self._vault.board().cards)
                held = woken and (held_landings(self._journal) or any(builds))
                check_base(self._vault, self._journal, trees, tip, cancelled=cancelled, within=0 if held else math.inf)

    def _notice(self, trees: Trees, change: Waiting, tip: str, listed: str | None) -> None:
        mirror = trees.mirror
        theirs = (
            None
            if listed == change.commit
            else moved_tip(self._journal, mirror, change.ticket, change.commit, change.pushed)
        )
        commit, merge = theirs or change.commit, None
        base = change.base or change_ending_at(self._journal, mirror, change.ticket, change.commit).base
        if (commit, tip) not in self._not_landed and not (merge := landed_in(mirror, tip, Change(base, commit))):
            self._not_landed = {pair for pair in self._not_landed if pair[1] == tip} | {(commit, tip)}
        if merge and theirs:
            # A branch that was only brought up to date with the base has not been merged.
            if not (start := own_start(mirror, change.ticket, base, change.commit, theirs, merge)):
                return
            base = start
        if not merge and not (theirs and mirror.changes(mirror.fork_point(theirs), theirs)):
            return
        with self._vault.locked():
            ticket = self._vault.ticket(self._vault.board().find(change.ticket))
            notice_move(self._journal, ticket.card)
            if change not in waiting_changes(self._journal):
                return
            if merge:
                merged = Merged(ticket=change.ticket, request=change.request, commit=commit, merge=merge, base=base)
                record_merge(self._vault, self._journal, trees, merged)
            else:
                text = f"The branch has new commits. {RECHECKED}"
                closes = RequestClosed(ticket=change.ticket, request=change.request, outcome="void", text=text)
                recheck(self._vault, self._journal, trees, ticket, commit, closes if change.request else None)
