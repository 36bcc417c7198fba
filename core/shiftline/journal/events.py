"""Everything that can happen on the line. A class's name is its type in the journal, so names never change."""

from typing import ClassVar, Literal

from shiftline.journal.evidence import CheckResult, Evidence, Finding, Mark, Proof, Record, Sighting
from shiftline.journal.terms import Action, Allowance, Branch, Copy, Dispute

RequestKind = Literal[
    "merge", "delete", "schema", "dns", "spend", "domain", "access", "dependency", "other",
    "instruction", "question", "fact", "contradiction", "failure",
]  # fmt: skip
Verdict = Literal["approved", "rejected", "answered"]
Outcome = Literal["done", "failed", "void", "unknown"]
OPERATOR = "operator"
LINE = "line"
IMPORT = "import"


class Event(Record):
    types: ClassVar[dict[str, type["Event"]]] = {}

    ticket: str | None = None

    def __init_subclass__(cls) -> None:
        Event.types[cls.__name__] = cls


class TicketMoved(Event):
    source: str | None
    target: str
    by: str
    note: str = ""
    request: str | None = None


class Posted(Event):
    sender: str
    to: str | None = None
    text: str


class Announced(Event):
    """A line on the bus that is said once for its `key`."""

    key: str
    text: str


class SpecWritten(Event):
    spec: str
    criteria: list[str]
    flags: list[str] = []


class Built(Event):
    commit: str
    digest: str
    summary: str
    remaining: str = ""
    by: str = "developer"


class Checked(Event):
    """`flaky` are the checks that failed on this commit before they passed."""

    commit: str
    results: list[CheckResult]
    flaky: list[str] = []


class BaseChecked(Event):
    """`key` stands for all that decides the results. `red` is the cause of the request, for as long as it fails."""

    commit: str
    key: str
    results: list[CheckResult]
    red: str | None = None


class Examined(Event):
    commit: str
    proof: Proof
    marks: list[Mark]
    flaky: list[str] = []


class Reviewed(Event):
    commit: str
    verdict: Literal["pass", "rework", "unreviewed"]
    findings: list[Finding] = []


class SentBack(Event):
    by: str
    headline: str
    detail: str = ""


class Pushed(Event):
    commit: str


class Landing(Event):
    """`merge` is about to be put on the base. After a crash, this is how a squashed change is found there."""

    request: str
    merge: str


class Merged(Event):
    """`base` is given where the merge was made outside the line: the change is from there to `commit`."""

    request: str
    commit: str
    merge: str
    watched: bool = False
    rule: str | None = None
    base: str | None = None


class Reverted(Event):
    merge: str
    rule: str | None = None


class RuleResumed(Event):
    rule: str


class Taken(Event):
    """The operator was handed the ticket's branch at `commit`."""

    commit: str
    base: str


class Commented(Event):
    """It replaces an earlier comment on its line, and with no text withdraws that."""

    request: str
    comment: Finding


class PullSeen(Event):
    """A merge request's pull request. `heard` are the remarks on it that have been dealt with.

    It is `settled` once all of it has been read, long enough after it was `offered` for every check to have begun.
    """

    request: str
    number: int
    url: str
    checks: dict[str, str] = {}
    heard: list[str] = []
    offered: float = 0
    settled: bool = False
    queued: bool = False
    closed: bool = False


class IssueTaken(Event):
    url: str


class Viewed(Event):
    """`seconds` on screen with the operator active; None where it was printed, and so not measured."""

    request: str
    seconds: float | None = None


class Sighted(Event):
    commit: str
    sightings: list[Sighting]


class ActionStarted(Event):
    request: str


class ActionEnded(Event):
    request: str
    outcome: Outcome
    text: str
    output: str = ""


class SetupApproved(Event):
    """`commit` is the base with the manifests that the operator approved."""

    commit: str


class Postponed(Event):
    """It holds only under the config of this digest, since an edit may be the remedy."""

    until: float
    reason: str
    config: str = ""


class RunStarted(Event):
    run: str
    agent: str
    model: str
    base: str
    digest: str


class RunActed(Event):
    run: str
    doing: str


class RunSuspended(Event):
    run: str
    reason: str


class RunEnded(Event):
    run: str
    outcome: Literal["handed off", "failed", "stopped"]
    reason: str = ""


class CallReserved(Event):
    """The most that a call can cost. It counts as spent unless the call is settled."""

    call: str
    run: str
    model: str
    usd: float | None
    tokens: int


class CallSettled(Event):
    """`input_tokens` includes cache reads and writes; `usd` is None where the price is unknown."""

    call: str
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    usd: float | None


class CallRefused(Event):
    """The provider did no work, so nothing is owed."""

    call: str
    reason: str


class BackedOff(Event):
    """`failures` in a row; none means that the model answers again."""

    model: str
    until: float
    failures: int
    reason: str


class BudgetRaised(Event):
    allowance: Allowance


class RequestOpened(Event):
    """`cause` identifies what is being asked, so that one cause makes one request.

    With a `base`, the request is about the change from there to `commit`.
    """

    request: str = ""
    kind: RequestKind
    cause: str
    title: str
    detail: str = ""
    by: str = LINE
    commit: str | None = None
    digest: str | None = None
    path: str | None = None
    flags: list[str] = []
    evidence: Evidence | None = None
    allowance: Allowance | None = None
    base: str | None = None
    action: Action | None = None
    copies: list[Copy] = []
    dispute: Dispute | None = None
    branches: list[Branch] = []


class RequestDecided(Event):
    request: str
    verdict: Verdict
    text: str = ""
    by: str
    rule: str | None = None


class RequestReopened(Event):
    """An approval could not be carried out, nothing was changed, and the operator may decide again."""

    request: str
    reason: str


class RequestClosed(Event):
    request: str
    outcome: Outcome
    text: str = ""


class TicketMoving(Event):
    """A move and all that comes with it, recorded before the note is written so that a crash cannot halve it."""

    move: TicketMoved
    opens: RequestOpened | None = None
    closes: RequestClosed | None = None
    sent_back: SentBack | None = None
    ended: RunEnded | None = None


class PauseSet(Event):
    paused: bool
    by: str
    reason: str = ""


class EngineStopAsked(Event):
    pass


class EngineStarted(Event):
    """`may_sleep` is why the machine could not be kept awake."""

    may_sleep: str | None = None


class BoundarySet(Event):
    """The boundary's settings as the engine now applies them, and how they differ from the last."""

    settings: dict[str, str]
    changes: list[str]


class BoundarySeen(Event):
    settings: dict[str, str]


class Stalled(Event):
    """Each cause for which work lies untouched, with when it was first seen."""

    since: dict[str, float]


class Notified(Event):
    """`target` is a digest of the address."""

    target: str
    requests: list[str]


class Briefed(Event):
    run: str
    sources: list[str]


class Proposed(Event):
    """A run has proposed the fact at `path`, whether or not it was the first to."""

    run: str
    path: str


class SkillUsed(Event):
    run: str
    skill: str


class Remembered(Event):
    """The run's episode has been written."""

    run: str


class Probed(Event):
    """`value` is None where the probe could not run, and `fault` then says why."""

    subject: str
    value: str | None
    fault: str = ""


class Perused(Event):
    """The librarian has read this state of a note."""

    path: str
    digest: str


class DecisionsSeen(Event):
    """The statuses that changed, by decision."""

    statuses: dict[str, str]
