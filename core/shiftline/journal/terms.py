"""What a request may ask for, besides a merge."""

from typing import Literal

from shiftline.journal.record import Record

Scope = Literal["run", "ticket", "feature", "day"]


class Allowance(Record):
    """More budget for one run, ticket, feature or day."""

    scope: Scope
    key: str
    usd: float = 0
    tokens: int = 0


class Action(Record):
    """What an approval runs, and where. In the sandbox it has the network; on the host, all the operator's rights."""

    command: str
    folder: str
    on_host: bool = True
    then: str = ""


class Copy(Record):
    """The other version of a note that was changed in two places."""

    path: str
    copy_path: str


class Branch(Record):
    """A ticket's branch to delete, if it is still at `commit`. One that is not `pushed` is the line's alone."""

    ticket: str
    commit: str
    merged: bool
    pushed: bool = True


class Side(Record):
    """What one note says in a contradiction: a value, or a quote."""

    path: str
    says: str


class Dispute(Record):
    """`holds` is the side that outranks the others, if one does. In `prose`, the sides are quotes."""

    subject: str
    sides: list[Side]
    holds: int | None = None
    prose: bool = False
