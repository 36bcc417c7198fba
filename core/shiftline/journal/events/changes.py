"""The events of a change, from its build to its push."""

from shiftline.journal.events.base import Event
from shiftline.journal.evidence import (
    IndependentTest,
    Objection,
    Sighting,
)


class Built(Event, name="Built"):
    """The change from `base` to `commit`."""

    commit: str
    base: str
    digest: str
    summary: str
    remaining: str = ""
    by: str = "developer"
    disputes: list[Objection] = []
    # Files that the change needs and git ignores.
    left_out: list[str] = []


class Carried(Event, name="Carried"):
    """A merge request's change was moved onto `base`, with the same diff, so the request stands.

    `commit` takes the place of `replaces` on its branch. `parent` is the unmerged ticket that `base` belongs to.
    """

    request: str
    base: str
    commit: str
    replaces: str
    parent: str | None = None


class TestsWritten(Event, name="TestsWritten"):
    """The tester's hand-off for the ticket of this `digest`. `problem` says why it has no tests.

    For a refactor they `are_inputs`, whose outputs are compared. One that `passes_on_base` has a steady output there.
    """

    digest: str
    are_inputs: bool = False
    tests: list[IndependentTest] = []
    files: dict[str, str] = {}
    untestable: list[str] = []
    problem: str = ""


class SentBack(Event, name="SentBack"):
    """A change goes back to the developer. If this is `free` it costs no attempt, so it never blocks the ticket.

    It is `blameless` if nothing was wrong with the work, as when the base or the ticket has changed since.
    """

    by: str
    headline: str
    detail: str = ""
    free: bool = False
    blameless: bool = False


class Pushed(Event, name="Pushed"):
    commit: str


class Taken(Event, name="Taken"):
    """The operator was handed the ticket's branch at `commit`."""

    commit: str
    base: str


class Sighted(Event, name="Sighted"):
    commit: str
    sightings: list[Sighting]


class SetupApproved(Event, name="SetupApproved"):
    """`commit` is `base` with the manifests that the operator approved."""

    commit: str
    base: str
