"""Tickets: the card that the board shows, and the whole note that an agent works from."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shiftline.errors import ShiftlineError, suggest
from shiftline.vault import sections
from shiftline.vault.notes import Note, NoteError, read_note

LANES = ("backlog", "idea", "ready", "building", "review", "blocked", "done", "dropped")
PRIORITIES = ("urgent", "high", "normal", "low")

_ID = re.compile(r"(?:T-?)?0*(\d{1,9})", re.IGNORECASE)
_ID_IN_NAME = re.compile(r"T-0*(\d{1,9})(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Card:
    """What the index keeps of a ticket. One with a `problem` is shown and never run."""

    path: str
    id: str | None
    title: str
    lane: str | None = None
    priority: str = "normal"
    after: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    continues: str | None = None
    decision: str | None = None
    problem: str | None = None
    old_id: str | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ticket:
    id: str
    card: Card
    note: Note

    @property
    def spec(self) -> str:
        return sections.section(self.note, "Spec")

    @property
    def expect(self) -> str:
        """Text that the live site shows once this ticket's change is there."""
        return self.note.text("expect")

    @property
    def source(self) -> str:
        """Where its text came from, if that is outside."""
        return ", ".join(self.note.items("source"))

    @property
    def flags(self) -> list[str]:
        """Those that its spec announces."""
        return [name.lower() for name in self.note.items("flags")]

    @property
    def trailers(self) -> str:
        """The lines that end each of its commits."""
        return f"Ticket: {self.id}\n" + f"Decision: {self.card.decision}\n" * bool(self.card.decision)

    @cached_property
    def criteria(self) -> list[sections.Criterion]:
        return sections.criteria(self.note)

    @cached_property
    def digest(self) -> str:
        """Changes when what the ticket asks for changes, but not with its lane, ticks or line ends."""
        lines = [re.sub(r"^(\s*[-*+] )\[[xX]\]", r"\1[ ]", line).rstrip() for line in self.note.body.split("\n")]
        asked = [
            self.card.title,
            list(filter(None, lines)),
            self.card.decision,
            self.card.files,
            *filter(None, [self.expect, self.source]),
        ]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:16]


def ticket_id(typed: str) -> str:
    """`T-7` for `T-7`, `t7` or `7`; anything else as it is."""
    match = _ID.fullmatch(typed.strip())
    return f"T-{match[1]}" if match else typed.strip()


def number_of(name: str | None) -> int:
    """The number in an id or at the start of a file name, else 0."""
    match = _ID_IN_NAME.match(name or "")
    return int(match[1]) if match else 0


def one_of(choices: tuple[str, ...], typed: str, what: str) -> str:
    word = typed.strip().lower()
    word = "normal" if (what, word) == ("priority", "medium") else word
    if word not in choices:
        raise ShiftlineError(f"There is no {what} `{typed}`. {suggest(word, choices)}")
    return word


def read_card(vault: Path, path: str) -> Card:
    """A card for any file at all: one that cannot be read says why."""
    try:
        return card_of(path, read_note(vault / path))
    except NoteError as error:
        stem = Path(path).stem
        return Card(path, _salvage_id(vault / path), stem, problem=f"{path}, {error}")


def card_of(path: str, note: Note) -> Card:
    stem = Path(path).stem
    typed_id = note.word("id")
    if typed_id and not _ID.fullmatch(typed_id):
        raise note.error("id", f"`{typed_id}` is not an id such as T-12; remove the line to be given one")
    if "lanes" in note.fields and "lane" not in note.fields:
        raise note.error("lanes", "there is no field `lanes`. Did you mean `lane`?")
    note.text("expect")
    note.items("source")
    note.items("flags")
    heading = re.match(r"\s*# +(.+)", note.body)
    return Card(
        path=path,
        id=ticket_id(typed_id) if typed_id else _id_in_name(stem),
        title=" ".join((note.text("title") or (heading[1] if heading else stem)).split()),
        lane=_choice(note, "lane", LANES, "backlog"),
        priority=_choice(note, "priority", PRIORITIES, "normal"),
        after=tuple(dict.fromkeys(ticket_id(word) for item in note.items("after") for word in item.split())),
        files=tuple(note.items("files")),
        continues=ticket_id(note.word("continues")) or None,
        decision=next(iter(note.items("decision")), None),
        old_id=note.word("old_id") or None,
        labels=tuple(label.lower().removeprefix("#") for label in note.items("labels")),
    )


def _choice(note: Note, key: str, choices: tuple[str, ...], default: str) -> str:
    try:
        return one_of(choices, note.word(key) or default, key)
    except NoteError:
        raise
    except ShiftlineError as error:
        raise note.error(key, str(error)) from None


def _id_in_name(stem: str) -> str | None:
    return f"T-{number_of(stem)}" if number_of(stem) else None


def _salvage_id(path: Path) -> str | None:
    """An unreadable note keeps its id, so that it is not given away."""
    with suppress(OSError), path.open("rb") as file:
        if match := re.search(rb"""^id:\s*["']?T-0*(\d{1,9})\b""", file.read(4096), re.MULTILINE | re.IGNORECASE):
            return f"T-{int(match[1])}"
    return _id_in_name(path.stem)
