"""All tickets at one moment, and what each is waiting for."""

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from shiftline.errors import ShiftlineError
from shiftline.vault.tickets import Card, ticket_id

FINISHED = ("done", "dropped")


class Board:
    def __init__(self, cards: Iterable[Card]) -> None:
        ordered = sorted(cards, key=lambda card: (card.id is None, len(card.id or ""), card.id or "", card.path))
        self.duplicates: dict[str, list[str]] = {}
        for one, other in pairwise(ordered):
            if one.id and one.id == other.id:
                self.duplicates.setdefault(one.id, [one.path]).append(other.path)
        self._by_id = {card.id: card for card in ordered if card.id}
        self._slices = {card.continues: card for card in ordered if card.continues and card.lane != "dropped"}
        self._circling = self._in_or_behind_circles(ordered)
        suspects = (
            card for card in ordered if card.id in self.duplicates or (card.after and card.lane not in FINISHED)
        )
        troubled = {card.path: replace(card, problem=found) for card in suspects if (found := self._problem(card))}
        self.cards = [troubled.get(card.path, card) for card in ordered] if troubled else ordered
        self._by_id |= {card.id: card for card in troubled.values() if card.id}

    def get(self, name: str | None) -> Card | None:
        return self._by_id.get(name or "")

    def find(self, typed: str) -> Card:
        if card := self.get(ticket_id(typed)):
            return card
        held = self.once_called(typed)
        if len(held) > 1:
            raise ShiftlineError(
                f"{typed} is the old id of {' and '.join(card.id or '' for card in held)}. Use one of those."
            )
        if held:
            return held[0]
        raise ShiftlineError(f"There is no ticket {typed}. `shiftline list` shows them all.")

    def once_called(self, typed: str) -> list[Card]:
        """The tickets with this old id. A board's text goes on saying `task-7` after it has changed its prefix."""
        name, old = typed.strip().lower(), [(card.old_id.lower(), card) for card in self.cards if card.old_id]
        renamed = [card for was, card in old if name == re.sub(r"^(?!draft)[^\W\d_]+-", "task-", was)]
        return [card for was, card in old if was == name] or renamed

    def next_slice(self, card: Card) -> Card | None:
        return self._slices.get(card.id or "")

    def earlier_slices(self, card: Card) -> list[Card]:
        """The slices before this one, the first last."""
        chain: list[Card] = []
        while (earlier := self.get(card.continues)) and earlier not in chain:
            chain.append(card := earlier)
        return chain

    def awaited(self, card: Card) -> list[Card]:
        """The tickets in `after`, and their later slices, that are not done."""
        found: list[Card] = []
        for name in card.after:
            other = self.get(name)
            while other and other not in found:
                found.append(other)
                other = self.next_slice(other)
                if other and other.id == card.id:
                    break
        return [other for other in found if other.lane != "done"]

    def _problem(self, card: Card) -> str | None:
        if card.id in self.duplicates and not card.problem:
            return f"{' and '.join(self.duplicates[card.id])} share one id; run `shiftline doctor --renumber`"
        if card.problem or card.lane in FINISHED or not card.after:
            return None
        if missing := [name for name in card.after if name not in self._by_id]:
            verb = "do" if missing[1:] else "does"
            return f"`after` names {', '.join(missing)}, which {verb} not exist; edit {card.path}"
        if card.id in self._circling and (cycle := self._cycle(card)):
            return f"`after` goes in a circle ({' → '.join(cycle)}); remove one of these links"
        return None

    def _in_or_behind_circles(self, cards: list[Card]) -> set[str | None]:
        """What is left once every ticket that can come to its turn has. Only these are worth searching from."""
        waits = {
            card.id: {other.id for other in self.awaited(card) if other.lane != "dropped"}
            for card in cards
            if card.after and card.lane not in FINISHED
        }
        order = TopologicalSorter(waits)
        with suppress(CycleError):
            order.prepare()
        while ready := order.get_ready():
            order.done(*ready)
            for name in ready:
                waits.pop(name, None)
        return set(waits)

    def _cycle(self, card: Card) -> list[str] | None:
        came_from: dict[str, str] = {}
        queue = deque([card])
        while queue:
            current = queue.popleft()
            for other in self.awaited(current):
                if other.id and other.id not in came_from and other.lane != "dropped":
                    came_from[other.id] = current.id or ""
                    queue.append(other)
            if card.id in came_from:
                path = [card.id, came_from[card.id]]
                while path[-1] != card.id:
                    path.append(came_from[path[-1]])
                return path[::-1]
        return None
