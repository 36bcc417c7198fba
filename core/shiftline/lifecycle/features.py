"""A feature is a ticket that was split. It stays in `building` until its tickets are finished."""

from collections.abc import Sequence

from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, PartOf, RunEnded, Split, TicketMoved
from shiftline.journal.identity import used_ids
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket
from shiftline.roles import PLANNER
from shiftline.vault.board import Board
from shiftline.vault.lane import FINISHED, Lane
from shiftline.vault.notes import parse
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, Draft, card_of


def split(vault: Vault, journal: Journal, feature: Card, drafts: Sequence[Draft], ended: RunEnded) -> None:
    """Add a feature's tickets, either all or none. Call with the vault locked.

    They are recorded in the journal first, so that `finish_split` can write them after a crash.
    """
    notes = vault.draft_tickets(drafts, used_ids(journal))
    cards = [card_of(path, parse(text)) for path, text in notes.items()]
    journal.append(
        ended,
        *(
            TicketMoved(ticket=card.id, source=None, target=Lane.IDEA, by=PLANNER.name, note=card.title)
            for card in cards
        ),
        *(PartOf(ticket=card.id, feature=feature.id or "") for card in cards),
        Split(ticket=feature.id, notes=notes),
    )
    finish_split(vault, journal)


def finish_split(vault: Vault, journal: Journal) -> None:
    """Write the tickets of the latest split, unless that has been done. Call with the vault locked."""
    for entry in journal.entries([Split], last=1):
        event = entry.event
        assert isinstance(event, Split)
        if (views.place(journal, event.ticket or "").seq or 0) < entry.seq:
            notes = {path: text.encode() for path, text in event.notes.items()}
            vault.create(notes, f"Split {event.ticket} into {len(notes)} tickets")
            follow_parts(vault, journal, vault.board())


def follow_parts(vault: Vault, journal: Journal, board: Board) -> None:
    """Move each feature to the lane that matches the state of its tickets."""
    for feature in board.features:
        if feature.problem:
            continue
        parts = board.parts(feature)
        is_finished = all(part.lane in FINISHED for part in parts)
        if feature.lane in transitions.SPLIT.sources:
            names = ", ".join(part.id or part.path for part in parts)
            move_ticket(vault, journal, feature, transitions.SPLIT, PLANNER.name, f"split into {names}")
        elif feature.lane == Lane.BUILDING and is_finished:
            lane = Lane.DONE if any(part.lane == Lane.DONE for part in parts) else Lane.DROPPED
            move_ticket(vault, journal, feature, transitions.FEATURE_FOLLOWS, LINE, progress_in(parts), to=lane)
        elif feature.lane == Lane.DONE and not is_finished and not _was_moved_by_hand(journal, feature):
            move_ticket(
                vault, journal, feature, transitions.FEATURE_FOLLOWS, LINE, progress_in(parts), to=Lane.BUILDING
            )


def held_by_feature(board: Board, card: Card) -> str | None:
    """Why the lane of the ticket's feature keeps the ticket from being worked on or merged, if it does."""
    feature = board.get(card.part_of)
    if feature and feature.lane not in (Lane.BUILDING, Lane.DONE):
        return f"it is part of {feature.id}, which is in {feature.lane or 'an unreadable note'}"
    return None


def progress_in(parts: Sequence[Card]) -> str:
    """A feature's progress in words, such as "1 of its 4 tickets done, 2 in review"."""
    lanes = [part.lane for part in parts]
    counts = [f"{lanes.count(Lane.DONE)} of its {len(lanes)} tickets done"]
    counts += [f"{lanes.count(lane)} in {lane}" for lane in Lane if lane != Lane.DONE and lane in lanes]
    return ", ".join(counts)


def _was_moved_by_hand(journal: Journal, card: Card) -> bool:
    moved = journal.latest(TicketMoved, card.id)
    return moved is None or moved.by == OPERATOR
