"""Reading, adding and moving tickets."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftline.api.opened import OpenLine
from shiftline.engine import lock
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.evidence.flags.outside_source import notice_reading
from shiftline.journal import views
from shiftline.journal.events import IMPORT, LINE, OPERATOR, PartOf, RunNow
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import add_ticket, assign_id, move_ticket
from shiftline.merging.traces import merge_named, record_causes
from shiftline.vault.board import Board
from shiftline.vault.lane import LANES, WORKED, Lane
from shiftline.vault.lists import pasted_mail, tickets_in
from shiftline.vault.mail import Mail
from shiftline.vault.notes import Note
from shiftline.vault.store import checked_title
from shiftline.vault.tickets import PRIORITIES, Card, Ticket, parse_choice, read_card

if TYPE_CHECKING:
    from shiftline.reports.plan import Plan


class TicketsApi(OpenLine):
    def board(self, *, rescan: bool = True) -> Board:
        """Every ticket as it is now. Without `rescan`, the board that this `Line` last read is reused."""
        return self.vault.board(rescan=rescan)

    def card_at(self, path: str) -> Card:
        """The card of one note, without reading the board."""
        return read_card(self.vault.root, path)

    def read(self, card: Card) -> Ticket:
        """The note behind a card, even if another note has the same id."""
        return self.vault.ticket(card)

    def mark_read(self, card: Card) -> None:
        """Record that the operator has read a ticket from a source or an import. Starting it then accepts its text."""
        notice_reading(self.journal, self.vault.ticket(card))

    def tickets(self) -> list[Card]:
        return self.vault.board().cards

    def card(self, name: str) -> Card:
        """A ticket's fields, as the board has them."""
        return self.vault.board().find(name)

    def ticket(self, name: str) -> Ticket:
        """A ticket with its whole note."""
        board = self.vault.board()
        card = board.find(name)
        if card.id in board.duplicates:
            raise ShiftlineError(card.problem)
        return self.vault.ticket(card)

    def why(self, names: Sequence[str] | None = None, board: Board | None = None) -> dict[str, str]:
        """What each ticket is doing, or why it waits. The default is all tickets in the lanes that agents work in."""
        from shiftline.reports.reasons import reasons

        board = board or self.vault.board()
        return reasons(self.vault, self.journal, self.config(), self._on_duty(), names, board, self.remedies)

    def step_started(self, ticket: str) -> float:
        """When the step began that a ticket is at, in seconds since 1970. An engine's start begins it again."""
        from shiftline.reports.reasons import step_started

        return step_started(self.journal, ticket)

    def is_part(self, ticket: str) -> bool:
        """Whether the planner made this ticket for a feature. It does not read the board, so it is quick."""
        return self.journal.latest(PartOf, ticket) is not None

    def plan(self) -> Plan:
        """What the next wake-ups will run, what they will not and why, and the likely cost. It calls no model."""
        from shiftline.repo.upstream import stale_base_warning
        from shiftline.reports.plan import plan_of

        trees = self._trees()
        stale_base = stale_base_warning(trees.mirror.source)
        return plan_of(self.vault, self.journal, trees.config, self._on_duty(), stale_base, self.remedies)

    def run_now(self, name: str) -> str:
        """Put a ticket first in line, ignoring the working hours and `max_waiting`. Returns a sentence on its state."""
        card = self.ticket(name).card
        if card.lane not in (Lane.BACKLOG, *WORKED):
            raise ShiftlineError(f"{card.id} cannot be run now: {self.why([name])[card.id or card.path]}.")
        if card.lane == Lane.BACKLOG:
            self.move(name, Lane.READY if self.ticket(name).spec else Lane.IDEA)
        self.journal.append(RunNow(ticket=card.id))
        return f"{card.id} is first in line: {self.why([name])[card.id or card.path]}."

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
        labels: Sequence[str] = (),
        caused_by: str = "",
        imported: bool = False,
    ) -> Card:
        """Add a ticket. `source` names where its text came from, if not from the operator.

        With `imported`, the operator accepts that text by opening the ticket and then starting it. `caused_by` is the
        merged ticket whose fault this one fixes.
        """
        by = (LINE, "") if source and not imported else (IMPORT if imported else OPERATOR, self.operator)
        fields: dict[str, str | list[str]] = {
            "lane": parse_choice(LANES, lane, "lane"),
            "priority": parse_choice(PRIORITIES, priority, "priority"),
            "after": self._ids(after),
            "decision": decision,
            "source": source,
            "labels": _labels(labels),
        }
        self._refuse_secrets(title, body, *labels)
        self._catch_up(may_start_afresh=True)
        fields["caused_by"] = self._cause(caused_by)
        return self._with_cause_counted(add_ticket(self.vault, self.journal, title, body, fields, *by))

    def add_list(
        self, text: str, *, chain: bool = False, body: str = "", after: Sequence[str] = (), **fields: Any
    ) -> list[Card]:
        """A ticket for each item of a list. With `chain`, each comes after the one before. The rest is as for `add`.

        A mail's tickets count as outside text, and go to the backlog unless a `lane` is given.
        """
        found, mail, files = tickets_in(text), pasted_mail(text), dict[str, bytes]()
        if mail:
            found, files = self._as_outside_text(found, mail)
            sender = self.vault.secrets.redact(mail.sender.replace("\0", ""))[:200]
            fields = {"lane": Lane.BACKLOG, "source": f"a mail from {sender}" if sender else "a mail"} | fields
        else:
            self._refuse_secrets(text)
        listed = [(checked_title(title), f"{own}\n\n{body}".strip()) for title, own in found]
        self._catch_up(may_start_afresh=True)
        cards: list[Card] = []
        with self.vault.locked():
            for title, whole_body in listed:
                earlier = [cards[-1].id or ""] if chain and cards else after
                cards.append(self.add(title, body=whole_body, after=earlier, imported=bool(mail), **fields))
            self.vault.create(files, f"Add the pictures of {', '.join(card.id or '' for card in cards)}")
        return cards

    def edit(
        self,
        name: str,
        *,
        title: str | None = None,
        body: str | None = None,
        after: Sequence[str] | None = None,
        priority: str | None = None,
        labels: Sequence[str] | None = None,
        position: int | None = None,
        caused_by: str | None = None,
        decision: str | None = None,
    ) -> Card:
        """Change the parts that are given, and leave the rest of the note as it is."""
        card = self.ticket(name).card
        self._refuse_secrets(title or "", body or "", *labels or ())
        fields = {
            "title": None if title is None else checked_title(title),
            "after": None if after is None else self._ids(after),
            "priority": priority and parse_choice(PRIORITIES, priority, "priority"),
            "labels": None if labels is None else _labels(labels),
            "position": None if position is None else str(position),
            "caused_by": None if caused_by is None else self._cause(caused_by),
            "decision": decision,
        }

        def change(note: Note) -> Note:
            for key, value in fields.items():
                if value is not None:
                    note = note.with_field(key, value) if value else note.without_field(key)
            return note if body is None else note.with_lines(note.body_start, len(note.lines), body.split("\n"))

        self.vault.edit(card.path, change, f"Edit {card.id}")
        return self._with_cause_counted(self.ticket(name).card)

    def move(self, name: str, lane: str) -> Card:
        """Move a ticket by hand, which stops its run and voids its requests."""
        target = parse_choice(LANES, lane, "lane")
        with self.vault.locked():
            card = self.ticket(name).card
            if card.lane != target:
                self._refuse_while_landing(card)
                try:
                    move_ticket(
                        self.vault, self.journal, card, transitions.BY_HAND, OPERATOR, to=target, name=self.operator
                    )
                except Interrupted:
                    raise ShiftlineError(f"{card.path} was being edited, so it was not moved. Try again.") from None
            return self.ticket(name).card

    def prioritise(self, name: str, priority: str) -> Card:
        card, word = self.ticket(name).card, parse_choice(PRIORITIES, priority, "priority")
        self.vault.edit(card.path, lambda note: note.with_field("priority", word), f"Make {card.id} {word}")
        return self.ticket(name).card

    def renumber(self) -> dict[str, str]:
        """Give a new id to each ticket that shares one with another. Returns the new ids by path."""
        self._catch_up()
        with self.vault.locked():
            shared = self.vault.board().duplicates.items()
            ordered = [sorted(paths, key=lambda path: Path(path).stem != name) for name, paths in shared]
            return {path: assign_id(self.vault, self.journal, path) for paths in ordered for path in paths[1:]}

    def _as_outside_text(
        self, found: list[tuple[str, str]], mail: Mail
    ) -> tuple[list[tuple[str, str]], dict[str, bytes]]:
        """A mail's tickets, and its pictures by path. A mail does not say whose they are, so each ticket gets all."""
        from shiftline.sources.protocol import Item, Picture
        from shiftline.sources.ticket_text import ticket_text

        pictures = [Picture(name, content) for name, content in mail.pictures.items()]
        others = f"Also attached to the mail: {', '.join(mail.other_files)}" if mail.other_files else ""
        shared = ticket_text(Item("", "", others), pictures, self.vault.secrets)
        texts = [ticket_text(Item("", title, body), (), self.vault.secrets) for title, body in found]
        files = {path: content for text in (shared, *texts) for path, content in text.files.items()}
        return [(text.title, f"{text.text}\n\n{shared.text}".strip()) for text in texts], files

    def _ids(self, typed: Sequence[str]) -> list[str]:
        board = self.vault.board()
        return [board.find(name).id or "" for names in typed for name in names.replace(",", " ").split()]

    def _cause(self, typed: str) -> str:
        return (merge_named(self.journal, self.vault.board(), typed).ticket or "") if typed.strip() else ""

    def _with_cause_counted(self, card: Card) -> Card:
        """Count the fault that the ticket names at once, since the engine may not be running."""
        if card.caused_by:
            record_causes(self.vault, self.journal, self.vault.board(), [card])
        return card

    def _refuse_secrets(self, *texts: str) -> None:
        if self.vault.secrets.found_in("\n".join(texts)):
            raise ShiftlineError(
                "The ticket holds one of your keys, and would be committed. Name its variable instead."
            )

    def _refuse_while_landing(self, card: Card) -> None:
        for request in views.requests(self.journal, ticket=card.id or "", state="decided"):
            if views.is_landing(self.journal, request) and lock.is_held(self.vault.private / lock.ENGINE):
                raise ShiftlineError(
                    f"{request.id} is being pushed, so it is too late to stop it. Try again in a moment."
                )


def _labels(typed: Sequence[str]) -> list[str]:
    labels = (" ".join(label.split()).removeprefix("#") for several in typed for label in several.split(","))
    return list(dict.fromkeys(filter(None, labels)))
