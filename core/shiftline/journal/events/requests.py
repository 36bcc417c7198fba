"""The events of a request, from its opening to its outcome."""

from typing import Literal

from pydantic import ConfigDict

from shiftline.journal.events.base import LINE, Event

Verdict = Literal["approved", "rejected", "answered"]
Outcome = Literal["done", "failed", "void", "unknown"]


class ActionStarted(Event, name="ActionStarted"):
    request: str


class ActionEnded(Event, name="ActionEnded"):
    request: str
    outcome: Outcome
    text: str
    output: str = ""


class RequestOpened(Event, name="RequestOpened"):
    """What every request has. Each type of request is a subclass, whose own fields are its payload.

    The journal stores a payload without knowing its type, and `Request.as_type` reads it back. `kind` is the word that
    the operator sees. Requests with the same `cause` are about the same occurrence, so only one of them is ever open.
    """

    model_config = ConfigDict(extra="allow")

    request: str = ""
    type_name: str
    kind: str
    cause: str
    title: str
    detail: str = ""
    by: str = LINE
    flags: list[str] = []


class RequestDecided(Event, name="RequestDecided"):
    """A verdict on a request. `title` is the request's. A rule's decision has no title, and is not put on the bus.

    With `batch`, it was given for several requests at once.
    """

    request: str
    verdict: Verdict
    text: str = ""
    by: str
    rule: str | None = None
    title: str = ""
    batch: bool = False


class RequestReopened(Event, name="RequestReopened"):
    """An approval could not be carried out, nothing was changed, and the operator may decide again."""

    request: str
    reason: str


class RequestClosed(Event, name="RequestClosed"):
    request: str
    outcome: Outcome
    text: str = ""
