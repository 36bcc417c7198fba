"""Everything that can happen on the line. A class's name is its type in the journal, so names never change."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

RequestKind = Literal[
    "merge", "delete", "schema", "dns", "spend", "domain", "access", "dependency", "other",
    "instruction", "question", "fact", "contradiction", "failure",
]  # fmt: skip
Verdict = Literal["approved", "rejected", "answered"]
Outcome = Literal["done", "failed", "void"]
Scope = Literal["run", "ticket", "day"]
OPERATOR = "operator"
LINE = "line"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class CheckResult(Record):
    name: str
    command: str
    criterion: bool = False
    passed: bool
    seconds: float
    output: str


class Finding(Record):
    path: str
    line: int | None = None
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}" if self.line else f"{self.path}: {self.text}"


class FileChange(Record):
    path: str
    added: int
    removed: int
    binary: bool = False


class Evidence(Record):
    """What code saw of a change on a clean checkout."""

    base: str
    branch: str
    pushed: bool
    files: list[FileChange]
    checks: list[CheckResult]
    unchecked: list[str] = []
    review: Literal["pass", "unreviewed"]
    findings: list[Finding] = []
    summary: str
    remaining: str = ""
    usd: float
    turns: int
    unpriced_calls: int = 0


class Allowance(Record):
    """More budget for one run, ticket or day."""

    scope: Scope
    key: str
    usd: float = 0
    tokens: int = 0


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


class SpecWritten(Event):
    spec: str
    criteria: list[str]


class Built(Event):
    commit: str
    digest: str
    summary: str
    remaining: str = ""


class Checked(Event):
    commit: str
    results: list[CheckResult]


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


class Merged(Event):
    request: str
    commit: str
    merge: str


class Postponed(Event):
    until: float
    reason: str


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
    """`cause` identifies what is being asked, so that one cause makes one request."""

    request: str = ""
    kind: RequestKind
    cause: str
    title: str
    detail: str = ""
    by: str = LINE
    commit: str | None = None
    digest: str | None = None
    flags: list[str] = []
    evidence: Evidence | None = None
    allowance: Allowance | None = None


class RequestDecided(Event):
    request: str
    verdict: Verdict
    text: str = ""
    by: str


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
