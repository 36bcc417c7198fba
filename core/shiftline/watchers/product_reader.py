"""Notices what was done to the product outside the line: merges, commits, reverts, fixes and resets."""

import math
from collections.abc import Callable

from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Merged, RequestClosed
from shiftline.journal.held import held_landings, red_base
from shiftline.lifecycle.lane import IN_DEVELOPMENT
from shiftline.lifecycle.moves import Lanes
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
from shiftline.trees.checkouts import Checkouts


class ProductReader:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._journal = lanes.journal
        self._tip = ""
        self._not_landed: set[tuple[str, str]] = set()

    def read(self, checkouts: Checkouts, cancelled: Callable[[], bool], *, woken: bool) -> None:
        """A product that cannot be reached is reported by the work that needs it."""
        waiting = list(waiting_changes(self._journal))
        with ignoring(ShiftlineError, doing="look at the product"):
            listed = checkouts.mirror.branches(change.ticket for change in waiting) if waiting else {}
            tip = checkouts.mirror.fetch_base()
            if tip != self._tip:
                with ignoring(ShiftlineError, Interrupted, doing="look for a stack that was merged by hand"):
                    record_merged_stacks(self._lanes, checkouts, tip)
            for change in waiting:
                with ignoring(ShiftlineError, Interrupted, doing=f"look at the branch of {change.ticket}"):
                    self._notice(checkouts, change, tip, listed.get(change.ticket))
            if tip != self._tip:
                with self._lanes.vault.locked():
                    notice_reverts(self._lanes, checkouts, tip)
                notice_lost_merges(self._lanes, checkouts, tip)
                self._tip = tip
            if red_base(self._journal) and not views.pause(self._journal):
                # The cause may lie outside the tree, so a wake-up with work to do runs the checks again.
                builds = (card.lane in IN_DEVELOPMENT for card in self._lanes.vault.board().cards)
                held = woken and (held_landings(self._journal) or any(builds))
                check_base(self._lanes, checkouts, tip, cancelled=cancelled, within=0 if held else math.inf)

    def _notice(self, checkouts: Checkouts, change: Waiting, tip: str, listed: str | None) -> None:
        mirror = checkouts.mirror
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
        with self._lanes.vault.locked():
            ticket = self._lanes.vault.ticket(self._lanes.vault.board().find(change.ticket))
            self._lanes.notice(ticket.card)
            if change not in waiting_changes(self._journal):
                return
            if merge:
                merged = Merged(ticket=change.ticket, request=change.request, commit=commit, merge=merge, base=base)
                record_merge(self._lanes, checkouts, merged)
            else:
                text = f"The branch has new commits. {RECHECKED}"
                closes = RequestClosed(ticket=change.ticket, request=change.request, outcome="void", text=text)
                recheck(self._lanes, checkouts, ticket, commit, closes if change.request else None)
