"""Gives a ticket its merge request again when the operator has moved it out of review and back."""

from functools import partial

from shiftline.engine.queue import Situation
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Round, Watcher
from shiftline.journal.events import LINE
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket
from shiftline.vault.lane import Lane


class ReturnWatcher(Watcher):
    def before_tickets(self, round_: Round, now: Situation) -> None:
        if now.vault_busy:
            return
        for ticket, place in now.places.items():
            card = now.board.get(ticket) if place.lane == Lane.REVIEW and not place.request else None
            if card and not card.problem and ticket not in round_.threads and self._has_finished_work(ticket):
                why = "its finished change is kept"
                move = partial(move_ticket, self.vault, self.journal, card, transitions.RECHECKED, LINE, why)
                round_.threads.start(Task(ticket, move, background=True))

    def _has_finished_work(self, ticket: str) -> bool:
        from shiftline.pipeline.progress import progress_of

        return progress_of(self.journal, ticket).put_aside is not None
