"""What a person did while they read a request."""

from shiftline.journal.events.base import Event
from shiftline.journal.evidence import (
    Finding,
)
from shiftline.journal.record import Record


class Commented(Event, name="Commented"):
    """A comment on a line of a change. It replaces its author's earlier one there, and an empty text withdraws that."""

    request: str
    comment: Finding


class Viewed(Event, name="Viewed"):
    """The operator looked at a request for `seconds`. That is None if the request was printed, and so not timed."""

    request: str
    seconds: float | None = None


class CommandRun(Record):
    command: str
    output: str

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.output}"


class Citation(Record):
    """A line that an answer names. `text` is what code found there, and None if there is no such line."""

    path: str
    line: int
    text: str | None


class Explained(Event, name="Explained"):
    """`name` asked the `question`, about `place` if that is given. No agent that works on the ticket reads it."""

    request: str = ""
    name: str
    question: str
    place: str = ""
    answer: str = ""
    commands: list[CommandRun] = []
    citations: list[Citation] = []
    usd: float = 0
    unpriced_calls: int = 0


class FileViewed(Event, name="FileViewed"):
    """A person has marked a file of a change as read, or unmarked it. The mark holds for this `version` alone."""

    name: str
    path: str
    version: str
    viewed: bool
