"""Gives a ticket its merge request again when the operator has moved it out of review and back."""

from functools import partial

from shiftline.engine.threads import Task
from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.journal.events import LINE
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault


class ReturnWatcher(Watcher):
    phase = Phase.BOARD

    def __init__(self, vault: Vault, journal: Journal) -> None:
        self._vault = vault
        self._journal = journal

    def look(self, round_: Round) -> None:
        now = round_.situation
        if now is None or now.vault_busy:
            return
        for ticket, place in now.places.items():
            card = now.board.get(ticket) if place.lane == Lane.REVIEW and not place.request else None
            if card and not card.problem and ticket not in round_.threads and self._has_finished_work(ticket):
                move = partial(
                    move_ticket,
                    self._vault,
                    self._journal,
                    card,
                    transitions.RECHECKED,
                    LINE,
                    "its finished change is kept",
                )
                round_.threads.start(Task(ticket, move, background=True))

    def _has_finished_work(self, ticket: str) -> bool:
        from shiftline.pipeline.progress import progress_of

        return progress_of(self._journal, ticket).put_aside is not None
