"""Reading, adding and moving tickets."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shiftline import redact
from shiftline.config import ConfigError
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal.events import LINE, OPERATOR
from shiftline.line.opened import Opened
from shiftline.vault.board import Board
from shiftline.vault.tickets import LANES, PRIORITIES, Card, Ticket, one_of


class Ticketing(Opened):
    def tickets(self) -> list[Card]:
        return self.vault.board().cards

    def card(self, name: str) -> Card:
        return self.vault.board().find(name)

    def ticket(self, name: str) -> Ticket:
        board = self.vault.board()
        card = board.find(name)
        if card.id in board.duplicates:
            raise ShiftlineError(card.problem)
        return self.vault.ticket(card)

    def why(self, names: Sequence[str] | None = None, board: Board | None = None) -> dict[str, str]:
        """For these tickets, or all in the lanes that the line drains: what each is doing, or why it is not."""
        from shiftline.engine.reasons import reasons

        return reasons(self._lanes, self.config(), self._on_duty(), names, board or self.vault.board())

    def add(
        self,
        title: str,
        *,
        lane: str = "idea",
        body: str = "",
        after: Sequence[str] = (),
        decision: str = "",
        priority: str = "normal",
        source: str = "",
    ) -> Card:
        """`source` names where its text came from, if not from the operator."""
        board = self.vault.board()
        fields: dict[str, str | list[str]] = {
            "lane": one_of(LANES, lane, "lane"),
            "priority": one_of(PRIORITIES, priority, "priority"),
            "after": [board.find(name).id or "" for names in after for name in names.replace(",", " ").split()],
            "decision": decision,
            "source": source,
        }
        with suppress(ConfigError):
            self.config()
        if redact.secrets_in(f"{title}\n{body}"):
            raise ShiftlineError(
                "The ticket holds one of your keys, and would be committed. Name its variable instead."
            )
        return self._lanes.add(title, body, fields, LINE if source else OPERATOR)

    def move(self, name: str, lane: str) -> Card:
        """Move a ticket by hand, which stops its run and voids its requests."""
        target = one_of(LANES, lane, "lane")
        with self.vault.locked():
            card = self.ticket(name).card
            if card.lane != target:
                try:
                    self._lanes.move(card, target, OPERATOR)
                except Interrupted:
                    raise ShiftlineError(f"{card.path} was being edited, so it was not moved. Try again.") from None
            return self.ticket(name).card

    def prioritise(self, name: str, priority: str) -> Card:
        card, word = self.ticket(name).card, one_of(PRIORITIES, priority, "priority")
        self.vault.edit(card.path, lambda note: note.with_field("priority", word), f"Make {card.id} {word}")
        return self.ticket(name).card

    def renumber(self) -> dict[str, str]:
        """Give a new id to each ticket that shares one with another. Returns the new ids by path."""
        with self.vault.locked():
            shared = self.vault.board().duplicates.items()
            ordered = [sorted(paths, key=lambda path: Path(path).stem != name) for name, paths in shared]
            return {path: self._lanes.give_id(path) for paths in ordered for path in paths[1:]}
