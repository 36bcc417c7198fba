"""What code saw of a change, as the journal stores it and a merge request carries it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Role = Literal["source", "test", "prose", "lock", "generated"]
Colour = Literal["red", "green", "untried"]
# The groups in which a change is read.
FIRST, UNTRIED, REST, FOLDED = "first", "untried", "rest", "folded"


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


class Sighting(Record):
    """What the staging command did, or what an address showed."""

    stage: Literal["staging", "preview", "production"]
    passed: bool
    text: str
    detail: str = ""


class Proof(Record):
    """`on_base` are the checks and criteria on the base with the change's tests, and `tests` each changed test there.

    `base_tests` are the checks on the change with the base's tests; there are none where it only adds test files.
    """

    on_base: list[CheckResult] = []
    tests: dict[str, Colour] = {}
    base_tests: list[CheckResult] = []

    @property
    def proven(self) -> bool:
        return not all(result.passed for result in self.on_base)


class Flag(Record):
    """One reason for a flag. With a `path` and no `line`, it is about that whole file."""

    name: str
    text: str = ""
    path: str | None = None
    line: int | None = None
    expected: bool = False

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return ": ".join(filter(None, [place, self.text]))


class Mark(Record):
    """A hunk, by its first changed line. `undone` is what the checks made of the change without it."""

    path: str
    line: int
    role: Role
    undone: Literal["noticed", "unnoticed", "untried"] | None = None
    doubts: list[str] = []

    @property
    def needs_eyes(self) -> bool:
        return self.undone == "unnoticed" or bool(self.doubts)


class Evidence(Record):
    """What code saw of a change on a clean checkout. `held` is why it was not pushed, `why` its decision.

    `lines` leaves out lock and generated files. A review of `rework` reaches the operator only for their own commits.
    """

    base: str
    branch: str
    pushed: bool
    held: str = ""
    why: str = ""
    into: str = "the base"
    files: list[FileChange]
    lines: int = 0
    labels: list[str] = []
    checks: list[CheckResult]
    unchecked: list[str] = []
    proof: Proof | None = None
    marks: list[Mark] = []
    reasons: list[Flag] = []
    live: list[Sighting] = []
    review: Literal["pass", "rework", "unreviewed"]
    findings: list[Finding] = []
    by: str = "developer"
    outside: str = ""
    summary: str
    remaining: str = ""
    usd: float
    turns: int
    unpriced_calls: int = 0

    @property
    def unexpected(self) -> list[str]:
        return list(dict.fromkeys(flag.name for flag in self.reasons if not flag.expected))
