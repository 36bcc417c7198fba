"""The values that make up the results of stages, such as a check's result, a finding or a flag."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import Field

from shiftline.journal.record import Record

Role = Literal["source", "test", "prose", "lock", "generated"]
# The strictest comes first.
ChangeKind = Literal[
    "migration", "config", "dependency", "behavior", "refactor", "style", "translation", "tests", "docs"
]
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
# The kinds that code can check, so that a small model may try them first.
ROUTINE_KINDS = frozenset[ChangeKind]({"dependency", "refactor", "style", "translation", "tests", "docs"})
NEVER_BY_RULE: tuple[ChangeKind, ...] = ("migration", "config")
Concern = Literal["access", "security", "money", "personal data"]
SENSITIVE = "sensitive"
Colour = Literal["red", "green", "untried"]
# A search only looks at the source's text. Any other command that is not a test may or may not run the change.
CommandKind = Literal["test", "search", "other"]
# The groups in which a change is read.
FIRST, UNTRIED, REST, FOLDED = "first", "untried", "rest", "folded"


class Kinds(Record):
    """A change's paths by kind. With none, as in a request from before there were kinds, the change is `behavior`."""

    files: dict[ChangeKind, list[str]] = {}

    @property
    def names(self) -> list[ChangeKind]:
        """The change's kinds, strictest first. The tests and prose that come with another kind add none."""
        present = [kind for kind in CHANGE_KINDS if kind in self.files]
        return [kind for kind in present if kind not in ("tests", "docs")] or present[:1] or ["behavior"]

    @property
    def needs_a_failing_test(self) -> bool:
        return "behavior" in self.names

    @property
    def changes_code(self) -> bool:
        """Whether it needs the tester and coverage."""
        return "behavior" in self.names or "refactor" in self.names

    def paths(self, *kinds: ChangeKind) -> list[str]:
        return list(dict.fromkeys(path for kind in kinds for path in self.files.get(kind, ())))


class CheckResult(Record):
    name: str
    command: str
    criterion: bool = False
    passed: bool
    seconds: float
    output: str
    on_worker: bool = False


def failures(results: Sequence[CheckResult]) -> str:
    """A few words on what failed; empty if nothing did."""
    failed = [result for result in results if not result.passed]
    names = [f"check `{result.name}`" for result in failed if not result.criterion]
    if unmet := sum(result.criterion for result in failed):
        names.append("1 criterion" if unmet == 1 else f"{unmet} criteria")
    return f"{' and '.join(names)} failed" if names else ""


class Reproduction(Record):
    """A reviewer's command, which fails while a defect is there, as it ran on the base and on the change."""

    on_base: CheckResult
    on_change: CheckResult

    @property
    def reproduced(self) -> bool:
        return not self.on_change.passed

    def __str__(self) -> str:
        if not self.reproduced:
            return "not reproduced: its command passes on the change"
        on_base = "and passes" if self.on_base.passed else "and also"
        return f"reproduced: its command fails on the change, {on_base} on the base"


class Finding(Record):
    """A reviewer's note or a person's comment. Without a `reproduction`, a reviewer's note is only an opinion.

    `by` names the person, or one of the operator's own reviewers.
    """

    path: str
    line: int | None = None
    text: str
    reproduction: Reproduction | None = Field(None, exclude_if=lambda value: value is None)
    by: str = Field("", exclude_if=lambda value: not value)

    @property
    def is_reproduced(self) -> bool:
        return bool(self.reproduction and self.reproduction.reproduced)

    @property
    def standing(self) -> str:
        return str(self.reproduction or "an opinion")

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}" if self.line else f"{self.path}: {self.text}"


class Risk(Record):
    """A sensitive place that the reviewer named. `in_change` says whether the change then touched its file."""

    path: str
    line: int | None = None
    text: str
    in_change: bool = False


class Objection(Record):
    """Why a check is held to be wrong. `check` is the command of a criterion or a test."""

    check: str
    reason: str


class CriterionChange(Record):
    """Criteria that were replaced, as their lines in the ticket. `dispute` is the developer's reason, if any."""

    by: str
    removed: list[str]
    added: list[str]
    dispute: str = ""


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
    """Whether a change's checks fail without it. `on_base` are the results on the base with the change's tests.

    `tests` has each changed test's result there. `failing` maps the commands that always failed there to their tests,
    `kinds` classifies those commands, and `by_chance` lists what failed only sometimes. `base_tests` are the checks on
    the change with the base's tests: of those, `broken` fail and `missing` no longer run. `unreported` says why no test
    is known by name, and `report_lost` whether a test report was expected. `asked_values` are the old assertions that
    ran with a new value, which the operator's own words give. With `base_tests_in_part`, only those that a rework can
    affect ran on this commit, and the others passed on an earlier one.
    """

    on_base: list[CheckResult] = []
    tests: dict[str, Colour] = {}
    base_tests: list[CheckResult] = []
    failing: dict[str, list[str]] = {}
    by_chance: list[str] = []
    broken: list[str] = []
    missing: list[str] = []
    kinds: dict[str, CommandKind] = {}
    unreported: str = ""
    report_lost: bool = False
    asked_values: list[str] = Field([], exclude_if=lambda value: not value)
    base_tests_in_part: bool = Field(False, exclude_if=lambda value: not value)

    @property
    def proven(self) -> bool:
        return bool(self.failing)

    @property
    def by_search_alone(self) -> bool:
        """Whether all that fails without the change is a search of its text, such as `grep`."""
        return self._kinds == {"search"}

    @property
    def by_test(self) -> bool:
        return "test" in self._kinds

    @property
    def _kinds(self) -> set[str]:
        return {self.kinds[command] for command in self.failing}


class IndependentTest(Record):
    """A test by the tester. `check` runs the file at `path`. It `protects` behavior that the base is said to have."""

    path: str
    claim: str
    check: str
    quotes_ticket: bool
    protects: bool = False
    passes_on_base: bool

    @property
    def is_founded(self) -> bool:
        """Whether the claim quotes the ticket or holds on the base, and so is more than the tester's opinion."""
        return self.quotes_ticket or self.passes_on_base


class IndependentResult(Record):
    """An independent test on a change. A failure has the runner's `message` and the failing test's `source`."""

    test: IndependentTest
    state: Literal["passed", "failed", "flaky", "not run"]
    names: list[str] = []
    message: str = ""
    source: str = ""
    output: str = ""
    dispute: str = ""


class Place(Record):
    path: str
    line: int


class Coverage(Record):
    """The changed lines that no test runs, or None if no file was measured. `reason` explains `unmeasured`.

    `failed` means that those files should have been measurable in this product, and it stops a rule.
    """

    uncovered: list[Place] | None = None
    unmeasured: list[str] = []
    reason: str = ""
    failed: bool = False


class Claim(Record):
    """Something that the ticket asks for or that must stay true. `how` says what was observed."""

    text: str
    state: Literal["verified", "failed", "unverified"]
    how: str


class Flag(Record):
    """One reason for a flag. With a `path` and no `line`, it is about that whole file.

    `about` is what code found a `sensitive` change to concern, or "review" for a risk that the reviewer named.
    """

    name: str
    text: str = ""
    path: str | None = None
    line: int | None = None
    expected: bool = False
    about: Concern | Literal["review"] | None = Field(None, exclude_if=lambda value: value is None)

    @property
    def label(self) -> str:
        return f"{self.name} (expected)" if self.expected else self.name

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return ": ".join(filter(None, [place, self.text]))


class Mark(Record):
    """A hunk, identified by its first changed line. `undone` says whether the checks noticed its removal.

    It is `regenerated` if the product's generator was seen to write exactly this file.
    """

    path: str
    line: int
    role: Role
    undone: Literal["noticed", "unnoticed", "untried"] | None = None
    doubts: list[str] = []
    regenerated: bool = False

    @property
    def needs_eyes(self) -> bool:
        return self.undone == "unnoticed" or bool(self.doubts)
