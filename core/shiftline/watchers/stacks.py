"""Keeps each stacked merge request on top of what is beneath it, after its parent is merged or reworked."""

from collections.abc import Callable
from functools import partial

from shiftline.config import Config
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Carried, RequestReopened, TicketMoved
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import void_and_move
from shiftline.log import ignoring
from shiftline.merging.stacks import current_change, heads_of, parent_merged_as_it_was, stacks_in
from shiftline.trees.making import Trees
from shiftline.vault.lane import Lane

# This runs in the queue of landings, since a landing also moves branches.
_QUEUE = "landings"


class StackWatcher(Watcher):
    _seen: int | None = None

    def wake(self, config: Config) -> None:
        self._seen = None

    def after_decisions(self, round_: Round) -> None:
        moves = self.journal.entries([TicketMoved, Carried, RequestReopened], last=1)
        latest = moves[0].seq if moves else 0
        if _QUEUE in round_.threads or latest == self._seen:
            return
        self._seen = latest
        if self._stacked():
            task = partial(self._restack, round_.trees, round_.threads.stopping.is_set)
            round_.threads.start(Task(_QUEUE, task, background=True))

    def _stacked(self) -> list[Request]:
        requests = views.merge_requests(self.journal, state="open")
        return [request for request in requests if request.merge and request.merge.evidence.stacked_on]

    def _restack(self, trees: Trees, cancelled: Callable[[], bool]) -> None:
        """Update each stacked request. A request that meets an error is skipped until the next wake-up."""
        from shiftline.merging.carrying import push_carried

        for request in self._stacked():
            if cancelled():
                return
            with ignoring(ShiftlineError, Interrupted, doing=f"carry {request.ticket} over"):
                self._keep_on_top(trees, request)
                if views.unsettled(self.journal, id=request.id):
                    push_carried(self.journal, trees, request)

    def _keep_on_top(self, trees: Trees, request: Request) -> None:
        from shiftline.merging.branches import moved_tip
        from shiftline.merging.carrying import carry_request, needs_carrying_to_base

        journal, config, mirror = self.journal, trees.config, trees.mirror
        stacks = stacks_in(journal, self.vault.board(), config.clock.stack)
        card = stacks.board.find(request.ticket or "")
        change = current_change(journal, request)
        if not change.parent or card.lane != Lane.REVIEW or card.problem:
            return
        if parents := stacks.parents(card):
            parent = parents[0].id or ""
            onto = stacks.foundation(card)
            if onto in (None, change.base):
                return
            may_stand = any(change.base in heads_of(journal, own) for own in views.unsettled(journal, ticket=parent))
        else:
            parent = ""
            onto = mirror.fetch_base()
            if not needs_carrying_to_base(journal, config, mirror, change, onto):
                return
            may_stand = parent_merged_as_it_was(journal, change)
        assert onto and request.merge
        # The product's watcher deals with the operator's commits, and with a change that was merged by hand.
        if change.is_in(mirror, onto) or moved_tip(journal, mirror, card.id or "", change.head, pushed=False):
            return
        if not (may_stand and carry_request(self.vault, self.journal, trees, request, onto, parent or None)):
            self._check_again(request, f"{change.parent}, which it is built on, has changed")

    def _check_again(self, request: Request, why: str) -> None:
        """Send the ticket back to the pipeline, which moves its change onto the new base and checks it."""
        from shiftline.merging.branches import RECHECKED

        with self.vault.locked():
            if views.requests(self.journal, id=request.id, state="open"):
                void_and_move(self.vault, self.journal, request, f"{why}. {RECHECKED}", transitions.RECHECKED, why)
