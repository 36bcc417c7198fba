"""What can happen on the line, apart from the results of stages in `results/`.

An event is stored under its `name`, which never changes.
"""

from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, SerializeAsAny

from shiftline.journal.evidence import (
    ChangeKind,
    CheckResult,
    CriterionChange,
    Finding,
    IndependentTest,
    Objection,
    Sighting,
)
from shiftline.journal.pages import UnseenImage
from shiftline.journal.record import Record

Verdict = Literal["approved", "rejected", "answered"]
Outcome = Literal["done", "failed", "void", "unknown"]
Scope = Literal["run", "ticket", "feature", "day"]
OPERATOR = "operator"
LINE = "line"
IMPORT = "import"
# What a run is doing during a model call.
THINKING, THINKING_ON_FLEX = "thinking", "thinking (flex)"


class Event(Record):
    types: ClassVar[dict[str, type["Event"]]] = {}
    stored_name: ClassVar[str] = ""

    ticket: str | None = None

    def __init_subclass__(cls, name: str = "") -> None:
        """A subclass without a name is stored as its parent is."""
        if name and Event.types.setdefault(name, cls) is not cls:
            raise TypeError(f"Two events are stored as {name}.")
        cls.stored_name = name or cls.stored_name

    def as_stored(self) -> dict[str, Any]:
        """Its fields as JSON data, with its stored name as `type`."""
        return {"type": self.stored_name, **self.model_dump(mode="json")}


class UnknownEvent(Event, name="Unknown"):
    """An event that a later release wrote. It is shown in the log and has no effect."""

    stored_as: str
    data: dict[str, Any]

    def as_stored(self) -> dict[str, Any]:
        return {"ticket": self.ticket, **self.data, "type": self.stored_as}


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


class BaseChecked(Event, name="BaseChecked"):
    """The base's check results. `key` identifies their inputs. While the base fails, `red` is its request's cause."""

    commit: str
    key: str
    results: list[CheckResult]
    red: str | None = None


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


class ImagesUnseen(Event, name="ImagesUnseen"):
    """The ticket's images that a run was not shown."""

    run: str
    images: list[UnseenImage]


class SentBack(Event, name="SentBack"):
    """A change goes back to the developer. If this is `free` it costs no attempt, so it never blocks the ticket.

    It is `blameless` if nothing was wrong with the work, as when the base or the ticket has changed since.
    """

    by: str
    headline: str
    detail: str = ""
    free: bool = False
    blameless: bool = False


class MovedUp(Event, name="MovedUp"):
    """The `agent` failed on the ticket with the `model` of this name in the config. Its next run is on `to`."""

    agent: str
    model: str
    to: str
    reason: str


class Pushed(Event, name="Pushed"):
    commit: str


class Landing(Event, name="Landing"):
    """`merge` is about to be put on the base. After a crash, this is how a squashed change is found there."""

    request: str
    merge: str


class LandingMissed(Event, name="LandingMissed"):
    """The commit of the request's last `Landing` did not reach the base."""

    request: str


class LandingHeld(Event, name="LandingHeld"):
    """An approved change waits while the base is red."""

    request: str
    text: str


class Merged(Event, name="Merged"):
    """A change is on the base branch as `merge`. After a merge by hand, the change runs from `base` to `commit`."""

    request: str
    commit: str
    merge: str
    watched: bool = False
    rule: str | None = None
    base: str | None = None


class Reverted(Event, name="Reverted"):
    merge: str
    rule: str | None = None


class FixTraced(Event, name="FixTraced"):
    """The ticket `fix` mends a fault that this ticket's merge brought. The first three fields are its `Merged`'s.

    It is known by the fix's `caused_by`, or by its `tests`, which pass before that merge and fail after it. It is
    recorded once for each fix and merge, so only several fixes can name one merge twice.
    """

    request: str
    merge: str
    rule: str | None = None
    fix: str
    by: Literal["caused_by", "test"]
    tests: list[str] = []


class MergeLost(Event, name="MergeLost"):
    """The base was rewritten, and no longer holds this merge."""

    merge: str


class MergeFound(Event, name="MergeFound"):
    """After a rewrite of the base, `commit` holds the change of this merge."""

    merge: str
    commit: str


class RuleTerms(Record):
    """A standing rule's settings, as the config had them."""

    name: str
    paths: list[str]
    kinds: list[ChangeKind]
    max_lines: int | None = None
    labels: list[str] = []
    visible: bool = False
    spot_check: float | None = None

    @property
    def is_spot_checked(self) -> bool:
        """Whether it rests on a record. Such a rule is suspended by a new model, and can be earned again."""
        return self.spot_check is not None


class PolicySet(Event, name="PolicySet"):
    """The enabled standing rules, each role's model, and the paths of the operator's own reviewers, from here on.

    A role tries its `first_models` before that one, and before those its `routine_models`, on routine kinds of change.
    """

    rules: list[RuleTerms]
    models: dict[str, str]
    reviewers: dict[str, list[str]] = {}
    first_models: dict[str, list[str]] = {}
    routine_models: dict[str, list[str]] = {}


class Screened(Event, name="Screened"):
    """A merge request is eligible for a rule. This repeats what a rule's terms ask about, since evidence is large."""

    request: str
    commit: str
    kinds: list[ChangeKind]
    paths: list[str]
    lines: int
    labels: list[str] = []
    visible: bool = False
    models: dict[str, str] = {}


class SpotCheckDrawn(Event, name="SpotCheckDrawn"):
    """The one draw for a ticket's change. If it is `chosen`, it waits for the operator."""

    request: str
    rule: str
    chosen: bool


class OfferSettled(Event, name="OfferSettled"):
    """The operator took or refused a rule for this kind, so another offer needs a new record."""

    kind: ChangeKind


class RuleResumed(Event, name="RuleResumed"):
    rule: str


class Taken(Event, name="Taken"):
    """The operator was handed the ticket's branch at `commit`."""

    commit: str
    base: str


class Commented(Event, name="Commented"):
    """A comment on a line of a change. It replaces its author's earlier one there, and an empty text withdraws that."""

    request: str
    comment: Finding


class PullSeen(Event, name="PullSeen"):
    """A merge request's pull request. `heard` are the remarks on it that have been dealt with.

    It is `settled` once all of it has been read, long enough after it was `offered` for every check to have begun.
    `base` is the branch that it leads into, and `commit` its head.
    """

    request: str
    number: int
    url: str
    base: str
    commit: str
    checks: dict[str, str] = {}
    heard: list[str] = []
    offered: float = 0
    settled: bool = False
    queued: bool = False
    closed: bool = False


class IssueTaken(Event, name="IssueTaken"):
    """The ticket was made from `item` of a source. Earlier releases took only the forge's issues, and kept `url`."""

    url: str
    source: str = "forge"
    item: str = ""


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


class EditAccepted(Event, name="EditAccepted"):
    """The operator says that the change built for the ticket's digest `before` also meets the one `after`."""

    before: str
    after: str


class Sighted(Event, name="Sighted"):
    commit: str
    sightings: list[Sighting]


class ActionStarted(Event, name="ActionStarted"):
    request: str


class ActionEnded(Event, name="ActionEnded"):
    request: str
    outcome: Outcome
    text: str
    output: str = ""


class SetupApproved(Event, name="SetupApproved"):
    """`commit` is `base` with the manifests that the operator approved."""

    commit: str
    base: str


class Postponed(Event, name="Postponed"):
    """The ticket is retried at `until`, or as soon as the config's digest is no longer `config`."""

    until: float
    reason: str
    config: str = ""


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


class TicketMoving(Event, name="TicketMoving"):
    """A move and its events, recorded before the note is written so that it can be finished after a crash."""

    move: TicketMoved
    opens: SerializeAsAny[RequestOpened] | None = None
    closes: RequestClosed | None = None
    sent_back: SentBack | None = None
    ended: RunEnded | None = None


class PauseSet(Event, name="PauseSet"):
    paused: bool
    by: str
    reason: str = ""
    name: str = ""


class EngineStopAsked(Event, name="EngineStopAsked"):
    pass


class EngineStarted(Event, name="EngineStarted"):
    """`may_sleep` is why the machine could not be kept awake."""

    may_sleep: str | None = None


class BoundarySet(Event, name="BoundarySet"):
    """The boundary's settings as the engine now applies them, and how they differ from the last."""

    settings: dict[str, str]
    changes: list[str]


class BoundarySeen(Event, name="BoundarySeen"):
    settings: dict[str, str]
    name: str = ""


class Stalled(Event, name="Stalled"):
    """The causes of stalled work, each with the time when it was first seen."""

    since: dict[str, float]


class Notified(Event, name="Notified"):
    """The operator was notified of `requests`. `target` is a digest of the address."""

    target: str
    requests: list[str]


class Briefed(Event, name="Briefed"):
    run: str
    sources: list[str]


class Proposed(Event, name="Proposed"):
    """A run has proposed the fact at `path`, whether or not it was the first to."""

    run: str
    path: str


class SkillUsed(Event, name="SkillUsed"):
    run: str
    skill: str


class Remembered(Event, name="Remembered"):
    """The run's episode has been written."""

    run: str


class Probed(Event, name="Probed"):
    """A fact's probe gave `value`. That is None if the probe could not run, and `fault` then says why."""

    subject: str
    value: str | None
    fault: str = ""


class Perused(Event, name="Perused"):
    """The librarian has read this state of a note."""

    path: str
    digest: str


class CheckSought(Event, name="CheckSought"):
    """A model was asked for a check for the rule that corrected `rejected`. Unless `final`, a later fix asks again."""

    rule: str
    rejected: str
    fix: str
    final: bool


class DecisionsSeen(Event, name="DecisionsSeen"):
    """The statuses that changed, by decision."""

    statuses: dict[str, str]
