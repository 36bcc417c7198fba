"""Notices what was done to the product outside the line: merges, commits, reverts, and a base that was mended."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shiftline.boundary.trees import Trees
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.gate.base import check_base, red_base
from shiftline.gate.branches import RECHECKED, moved_tip, own_start, recheck
from shiftline.gate.landing import conclude, landed_in
from shiftline.gate.lanes import Lanes
from shiftline.gate.reverts import notice_reverts
from shiftline.journal import views
from shiftline.journal.causes import YOURS
from shiftline.journal.events import Built, Merged, RequestClosed, Taken
from shiftline.journal.store import Journal

# Between wake-ups, and only while something waits on the product.
_LOCAL_SECONDS, _REMOTE_SECONDS = 10, 120


@dataclass(frozen=True)
class Waiting:
    """A ticket's change while it is the operator's turn. `epoch` is the ticket's last move."""

    ticket: str
    epoch: int | None
    commit: str
    base: str | None = None
    request: str = ""
    pushed: bool = True


class Lookout:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._journal = lanes, lanes.journal
        self._woken, self._looked = False, time.monotonic()
        self._tip = ""
        self._not_landed: set[tuple[str, str]] = set()

    def wake(self) -> None:
        self._woken = True

    def due(self, trees: Trees) -> bool:
        gap = _LOCAL_SECONDS if Path(trees.config.product.repo).is_absolute() else _REMOTE_SECONDS
        if not self._woken and time.monotonic() - self._looked < gap:
            return False
        self._looked = time.monotonic()
        waits = red_base(self._journal) or next(_waiting(self._journal), None)
        self._woken = self._woken and bool(waits or self._journal.latest(Merged))
        return self._woken or bool(waits)

    def look(self, trees: Trees, cancelled: Callable[[], bool]) -> None:
        """A product that cannot be reached is reported by the work that needs it."""
        woken, self._woken = self._woken, False
        waiting = list(_waiting(self._journal))
        with suppress(ShiftlineError):
            listed, tip = trees.mirror.branches() if waiting else {}, trees.mirror.fetch_base()
            for one in waiting:
                with suppress(ShiftlineError, Interrupted):
                    self._notice(trees, one, tip, listed.get(one.ticket))
            if tip != self._tip:
                with self._lanes.vault.locked():
                    notice_reverts(self._lanes, trees, tip)
                self._tip = tip
            if red_base(self._journal) and not views.pause(self._journal):
                # The cause may lie outside the tree, so a wake-up with work to do runs the checks again.
                held = woken and any(card.lane in ("ready", "building") for card in self._lanes.vault.board().cards)
                check_base(self._lanes, trees, tip, cancelled=cancelled, within=0 if held else math.inf)

    def _notice(self, trees: Trees, one: Waiting, tip: str, listed: str | None) -> None:
        mirror = trees.mirror
        theirs = None if listed == one.commit else moved_tip(self._journal, mirror, one.ticket, one.commit, one.pushed)
        commit, merge = theirs or one.commit, None
        base = one.base or mirror.fork_point(one.commit)
        if (commit, tip) not in self._not_landed and not (merge := landed_in(mirror, tip, base, commit)):
            self._not_landed = {pair for pair in self._not_landed if pair[1] == tip} | {(commit, tip)}
        if merge and theirs:
            # A branch that was only brought up to date with the base has not been merged.
            if not (start := own_start(mirror, one.ticket, base, one.commit, theirs, merge)):
                return
            base = start
        if not merge and not (theirs and mirror.changes(mirror.fork_point(theirs), theirs)):
            return
        with self._lanes.vault.locked():
            ticket = self._lanes.vault.ticket(self._lanes.vault.board().find(one.ticket))
            self._lanes.notice(ticket.card)
            if one not in _waiting(self._journal):
                return
            if merge:
                merged = Merged(ticket=one.ticket, request=one.request, commit=commit, merge=merge, base=base)
                conclude(self._lanes, trees, ticket.card, merged)
            else:
                text = f"The branch has new commits. {RECHECKED}"
                closes = RequestClosed(ticket=one.ticket, request=one.request, outcome="void", text=text)
                recheck(self._lanes, trees, ticket, commit, closes if one.request else None)


def _waiting(journal: Journal) -> Iterator[Waiting]:
    for request in views.requests(journal, state="open"):
        asks, ticket = request.asks, request.ticket or ""
        if asks.evidence and asks.commit:
            epoch = views.place(journal, ticket).seq
            yield Waiting(ticket, epoch, asks.commit, asks.evidence.base, request.id, asks.evidence.pushed)
        elif asks.cause.startswith(YOURS) and (built := journal.latest(Built, ticket)):
            yield Waiting(ticket, views.place(journal, ticket).seq, built.commit, request=request.id)
    for entry in {entry.event.ticket: entry for entry in journal.entries([Taken], last=200)}.values():
        place = views.place(journal, entry.event.ticket or "")
        if isinstance(taken := entry.event, Taken) and place.lane == "backlog" and (place.seq or 0) < entry.seq:
            yield Waiting(taken.ticket or "", place.seq, taken.commit, taken.base, pushed=False)
