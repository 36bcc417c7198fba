"""The events of agents' runs, their model calls and their budgets."""

from typing import Literal

from shiftline.journal.events.base import Event
from shiftline.journal.pages import UnseenImage
from shiftline.journal.record import Record

Scope = Literal["run", "ticket", "feature", "day"]
# What a run is doing during a model call.
THINKING, THINKING_ON_FLEX = "thinking", "thinking (flex)"


class ImagesUnseen(Event, name="ImagesUnseen"):
    """The ticket's images that a run was not shown."""

    run: str
    images: list[UnseenImage]


class MovedUp(Event, name="MovedUp"):
    """The `agent` failed on the ticket with the `model` of this name in the config. Its next run is on `to`."""

    agent: str
    model: str
    to: str
    reason: str


class RunStarted(Event, name="RunStarted"):
    run: str
    agent: str
    model: str
    base: str
    digest: str


class RunActed(Event, name="RunActed"):
    run: str
    doing: str


class RunSuspended(Event, name="RunSuspended"):
    run: str
    reason: str


class RunEnded(Event, name="RunEnded"):
    run: str
    outcome: Literal["handed off", "failed", "stopped"]
    reason: str = ""


class CallReserved(Event, name="CallReserved"):
    """The most that a call can cost. It counts as spent unless the call is settled.

    `errand` names a call that is not one of the run's own turns.
    """

    call: str
    run: str
    model: str
    usd: float | None
    tokens: int
    errand: str = ""


class CallSettled(Event, name="CallSettled"):
    """A call's actual use. `input_tokens` includes cache reads and writes, and `usd` is None if there is no price.

    The `flex` tier took `saved_usd` off its price, and slow calls on that tier added `missed_usd` in cache misses.
    """

    call: str
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    usd: float | None
    flex: bool = False
    saved_usd: float = 0
    missed_tokens: int = 0
    missed_usd: float = 0


class CallRefused(Event, name="CallRefused"):
    """The provider did no work, so nothing is owed."""

    call: str
    reason: str


class BackedOff(Event, name="BackedOff"):
    """A model is not called before `until`, after `failures` in a row. Zero failures means that it answers again."""

    model: str
    until: float
    failures: int
    reason: str


class Allowance(Record):
    """More budget for one run, ticket, feature or day."""

    scope: Scope
    key: str
    usd: float = 0
    tokens: int = 0


class BudgetRaised(Event, name="BudgetRaised"):
    allowance: Allowance
