"""The changes that the board makes to tickets, each of which can be undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from shiftline import PRIORITIES, Card, Lane, Line, ShiftlineError


@dataclass
class _UndoableEdit:
    description: str
    undo_steps: list[Callable[[], object]] = field(default_factory=list)


class BoardEdits:
    """Undoable edits. Each method reads its tickets again, so a second key press sees the result of the first."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._done: list[_UndoableEdit] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    def undo(self) -> str:
        edit = self._done.pop()
        for step in reversed(edit.undo_steps):
            step()
        return f"Undone: {edit.description}."

    def added(self, cards: Sequence[Card]) -> None:
        steps = [partial(self._move_back, card.id or "", Lane.DROPPED, card.lane) for card in cards]
        self._done.append(_UndoableEdit(f"adding {_names(cards)}, now in dropped", [*steps]))

    def move(self, cards: Sequence[Card], lane: str) -> str:
        edit = self._begin(f"moving {_names(cards)} to {lane}")
        for card in map(self._current, cards):
            self._line.move(card.id or "", lane)
            # The move ended its run and voided its requests, so it starts again from `ready`.
            before = Lane.READY if card.lane in (Lane.BUILDING, Lane.BLOCKED) else card.lane
            edit.undo_steps.append(partial(self._move_back, card.id or "", before or "", lane))
        return f"{_names(cards)} {'are' if cards[1:] else 'is'} in {lane}."

    def reprioritise(self, cards: Sequence[Card], step: int) -> None:
        edit = self._begin(f"changing the priority of {_names(cards)}")
        for card in map(self._current, cards):
            position = min(max(PRIORITIES.index(card.priority) + step, 0), len(PRIORITIES) - 1)
            self._line.prioritise(card.id or "", PRIORITIES[position])
            edit.undo_steps.append(partial(self._line.prioritise, card.id or "", card.priority))

    def reorder(self, card: Card, step: int) -> None:
        """Move a ticket past its neighbour in the lane. If their priorities differ, it takes the neighbour's."""
        card = self._current(card)
        lane = sorted(
            (other for other in self._line.tickets() if other.lane == card.lane), key=lambda other: other.order
        )
        position = next(number for number, other in enumerate(lane) if other.path == card.path) + step
        if not 0 <= position < len(lane):
            raise ShiftlineError(f"{card.id} is already {'first' if step < 0 else 'last'} in {card.lane}.")
        neighbour = lane[position]
        edit = self._begin(f"moving {card.id} {'up' if step < 0 else 'down'}")
        places = sorted((card.order[1], neighbour.order[1]), reverse=step > 0)
        if places[0] == places[1]:
            places[step < 0] += 1
        if card.priority != neighbour.priority:
            self._set(edit, card, {"priority": neighbour.priority}, {"priority": card.priority})
        for ticket, place in zip((card, neighbour), places, strict=True):
            self._set(edit, ticket, {"position": place}, {"position": ticket.order[1]})

    def rewrite(self, card: Card, new: dict[str, Any], old: dict[str, Any]) -> None:
        """Edit a ticket. `new` holds the arguments for `Line.edit`, and `old` those that undo the edit."""
        edit = _UndoableEdit(f"editing {card.id}")
        self._set(edit, card, new, old)
        self._done.append(edit)

    def _set(self, edit: _UndoableEdit, card: Card, new: dict[str, Any], old: dict[str, Any]) -> None:
        self._line.edit(card.id or "", **new)
        edit.undo_steps.append(partial(self._set_back, card, self._line.read(card).note.body, old))

    def _set_back(self, card: Card, body: str, old: dict[str, Any]) -> None:
        if "body" in old and self._line.read(card).note.body != body:
            raise ShiftlineError(f"Not undone: the text of {card.id} has changed since.")
        self._line.edit(card.id or "", **old)

    def _move_back(self, name: str, lane: str, expected: str | None) -> None:
        """Undo a move, unless the ticket has since moved on to a lane other than idea, ready or building."""
        now = self._line.card(name).lane
        if now != expected and now not in (Lane.IDEA, Lane.READY, Lane.BUILDING):
            raise ShiftlineError(f"Not undone: {name} has moved on to {now}.")
        self._line.move(name, lane)

    def _begin(self, description: str) -> _UndoableEdit:
        self._done.append(_UndoableEdit(description))
        return self._done[-1]

    def _current(self, card: Card) -> Card:
        return self._line.read(card).card


def _names(cards: Sequence[Card]) -> str:
    return ", ".join(card.id or "" for card in cards) if len(cards) < 5 else f"{len(cards)} tickets"
