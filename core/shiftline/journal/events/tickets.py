"""The events of a ticket: its lanes, its spec, and the bus."""

from pydantic import SerializeAsAny

from shiftline.journal.events.base import Event
from shiftline.journal.events.changes import SentBack
from shiftline.journal.events.requests import RequestClosed, RequestOpened
from shiftline.journal.events.runs import RunEnded
from shiftline.journal.evidence import (
    CriterionChange,
)


class TicketMoved(Event, name="TicketMoved"):
    """A ticket changed lanes. Here and in other events, `name` is the person who acted as the operator, if known."""

    source: str | None
    target: str
    by: str
    note: str = ""
    request: str | None = None
    name: str = ""


class Posted(Event, name="Posted"):
    sender: str
    to: str | None = None
    text: str
    name: str = ""


class Announced(Event, name="Announced"):
    """A message on the bus that is posted only once for its `key`."""

    key: str
    text: str


class SpecWritten(Event, name="SpecWritten"):
    spec: str
    criteria: list[str]
    flags: list[str] = []
    pages: list[str] = []


class CriteriaChanged(Event, name="CriteriaChanged"):
    """The line is about to edit the ticket's criteria. `before` and `after` are the ticket's digests."""

    change: CriterionChange
    before: str
    after: str


class Split(Event, name="Split"):
    """The planner has split the ticket. `notes` are the new tickets' texts by path, which are about to be written."""

    notes: dict[str, str]


class PartOf(Event, name="PartOf"):
    """The ticket's calls count toward this feature's budget."""

    feature: str


class RunNow(Event, name="RunNow"):
    """The operator wants the ticket worked on at once, until it reaches review."""


class PlanNow(Event, name="PlanNow"):
    """The operator wants the ticket planned at once, and wants to see its spec before it is built."""


class SpecAccepted(Event, name="SpecAccepted"):
    """The operator has seen the spec that they asked for, and the ticket may be built."""


class Assumed(Event, name="Assumed"):
    """The work goes on with an `option` of the question with this `cause`. `by` chose it, and is not the operator."""

    cause: str
    option: int
    by: str


class IssueTaken(Event, name="IssueTaken"):
    """The ticket was made from `item` of a source. Earlier releases took only the forge's issues, and kept `url`."""

    url: str
    source: str = "forge"
    item: str = ""


class EditAccepted(Event, name="EditAccepted"):
    """The operator says that the change built for the ticket's digest `before` also meets the one `after`."""

    before: str
    after: str


class Postponed(Event, name="Postponed"):
    """The ticket is retried at `until`, or as soon as the config's digest is no longer `config`."""

    until: float
    reason: str
    config: str = ""


class TicketMoving(Event, name="TicketMoving"):
    """A move and its events, recorded before the note is written so that it can be finished after a crash."""

    move: TicketMoved
    opens: SerializeAsAny[RequestOpened] | None = None
    closes: RequestClosed | None = None
    sent_back: SentBack | None = None
    ended: RunEnded | None = None
