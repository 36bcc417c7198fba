"""What a merge request carries: the facts of its change, and the result of each stage."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, PlainSerializer, PlainValidator

from shiftline.journal.evidence import (
    NEVER_BY_RULE,
    ChangeKind,
    CheckResult,
    Claim,
    FileChange,
    Finding,
    Flag,
    Kinds,
    Mark,
    Place,
    Proof,
    Sighting,
)
from shiftline.journal.pages import Browsing
from shiftline.journal.record import Record
from shiftline.journal.results.assumptions import Assumption, Assumptions
from shiftline.journal.results.base import StageResult, Statement
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.check import Checked
from shiftline.journal.results.check_rules import RulesChecked
from shiftline.journal.results.develop import Work
from shiftline.journal.results.examine import Examined
from shiftline.journal.results.independent_tests import OutputsCompared, Testing
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.results.migration import Migrated
from shiftline.journal.results.own_reviews import OwnReview, OwnReviewed
from shiftline.journal.results.preview import Previewed
from shiftline.journal.results.review import Reviewed
from shiftline.journal.results.settle_disputes import SettledCriteria
from shiftline.rows import CardRow, text_row

R = TypeVar("R", bound=StageResult)


class ResultCopy(StageResult):
    """A snapshot of a result whose class is defined in `pipeline/`, taken when its request is opened.

    With it, the inbox and the rules read the request without importing the stage. The result's flags and claims are in
    the evidence already.
    """

    name: str
    fields: dict[str, Any]
    card_rows: list[CardRow]
    rule_obstacles: list[str]
    unobserved: list[Statement]
    covered: list[ChangeKind] = []

    def rows(self) -> list[CardRow]:
        return self.card_rows

    def obstacles(self) -> list[str]:
        return self.rule_obstacles

    def covers(self) -> list[ChangeKind]:
        return self.covered

    def gaps(self) -> list[Statement]:
        return self.unobserved

    def json_fields(self) -> dict[str, Any]:
        return {self.name: self.fields}


class UnknownResult(StageResult):
    """A stored result of a type that this release does not have. It never counts as a pass."""

    data: dict[str, Any]

    def rows(self) -> Iterator[CardRow]:
        yield text_row("Unknown", f"? this release cannot read the result `{self.data['type']}`", "yellow")

    def obstacles(self) -> Iterator[str]:
        yield f"its result `{self.data['type']}` cannot be read"

    def json_fields(self) -> dict[str, Any]:
        return {}


# The result types by their stored names, which never change. Gaps and obstacles are listed in this order.
_TYPES: dict[str, type[StageResult]] = {
    "Assumptions": Assumptions,
    "Checked": Checked,
    "RulesChecked": RulesChecked,
    "Testing": Testing,
    "OutputsCompared": OutputsCompared,
    "Measured": Measured,
    "Reviewed": Reviewed,
    "OwnReviewed": OwnReviewed,
    "Examined": Examined,
    "SettledCriteria": SettledCriteria,
    "Previewed": Previewed,
    "Browsed": Browsed,
    "Work": Work,
    "Migrated": Migrated,
    "ResultCopy": ResultCopy,
    "Unknown": UnknownResult,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def _read(value: StageResult | dict[str, Any]) -> StageResult:
    if isinstance(value, dict):
        kind = _TYPES.get(value["type"])
        return kind.model_validate(value) if kind else UnknownResult(data=value)
    if type(value) in _NAMES:
        return value
    return ResultCopy(
        name=type(value).__name__,
        fields=value.json_fields(),
        card_rows=list(value.rows()),
        rule_obstacles=list(value.obstacles()),
        unobserved=list(value.gaps()),
        covered=list(value.covers()),
    )


def _write(result: StageResult) -> dict[str, Any]:
    if isinstance(result, UnknownResult):
        return result.data
    return {**result.model_dump(mode="json"), "type": _NAMES[type(result)]}


def _in_order(results: list[StageResult]) -> list[StageResult]:
    return sorted(results, key=lambda result: list(_NAMES).index(type(result)))


_StoredResult = Annotated[StageResult, PlainValidator(_read), PlainSerializer(_write)]


class Evidence(Record):
    """What code saw of a change on clean checkouts."""

    base: str
    branch: str
    # The branch that it merges into, and how far that was behind its upstream, if it was.
    into: str
    behind: str = ""
    # The ticket whose unmerged change it was built on.
    stacked_on: str | None = None
    # The decision that its ticket implements, and then that decision's parents, one on each line.
    why: str = ""
    labels: list[str] = []
    files: list[FileChange]
    kinds: Kinds = Kinds()
    # The changed lines, without those of lock files and generated files.
    lines: int = 0
    # The flags and the claims of the ticket, of the diff and of all results.
    reasons: list[Flag] = []
    claims: list[Claim] = []
    results: Annotated[list[_StoredResult], AfterValidator(_in_order)]
    usd: float
    turns: int
    unpriced_calls: int = 0
    # The models that each agent called, in order.
    models: dict[str, list[str]] = {}

    def find(self, kind: type[R]) -> R | None:
        return next((result for result in self.results if isinstance(result, kind)), None)

    def result(self, kind: type[R]) -> R:
        """The result of a stage that every change goes through."""
        found = self.find(kind)
        assert found, kind
        return found

    def with_result(self, result: StageResult) -> "Evidence":
        """A copy in which `result` takes the place of any other of its type."""
        others = [other for other in self.results if type(other) is not type(result)]
        return self.model_copy(update={"results": _in_order([*others, result])})

    def json_fields(self) -> dict[str, Any]:
        """As `--json` prints it, with the fields of all results beside its own."""
        fields: dict[str, Any] = {"testing": None, "coverage": None, "browsing": None, "migration": None}
        fields |= {"assumptions": [], "rules": [], "reviewers": []}
        for result in self.results:
            fields |= result.json_fields()
        return self.model_dump(mode="json", exclude={"results"}) | {"kinds": self.kinds.names} | fields

    @property
    def unexpected(self) -> list[str]:
        return list(dict.fromkeys(flag.name for flag in self.reasons if not flag.expected))

    @property
    def is_unremarkable(self) -> bool:
        if self.unexpected or self.kinds.names[0] in NEVER_BY_RULE or self.result(Examined).needed_network:
            return False
        if (rules := self.find(RulesChecked)) and rules.not_kept:
            return False
        if self.lacks_an_own_pass:
            return False
        return not self.kinds_with_gaps and all(assumption.confirmed for assumption in self.assumptions)

    @property
    def assumptions(self) -> list[Assumption]:
        found = self.find(Assumptions)
        return found.assumptions if found else []

    @property
    def kinds_with_gaps(self) -> list[ChangeKind]:
        """The kinds whose evidence falls short. `behavior` is left out, since a flag says so for it."""
        kinds = (kind for result in self.results if any(result.obstacles()) for kind in result.covers())
        return [kind for kind in dict.fromkeys(kinds) if kind != "behavior"]

    @property
    def checks(self) -> list[CheckResult]:
        return self.result(Checked).results

    @property
    def testing(self) -> Testing | None:
        """None where the vault has no tester, or the change's kinds need none."""
        return self.find(Testing)

    @property
    def uncovered(self) -> list[Place] | None:
        measured = self.find(Measured)
        return measured.coverage.uncovered if measured else None

    @property
    def browsing(self) -> Browsing | None:
        browsed = self.find(Browsed)
        return browsed.browsing if browsed else None

    @property
    def findings(self) -> list[Finding]:
        """Those of every reviewer."""
        return [*self.result(Reviewed).findings, *(found for review in self.own_reviews for found in review.findings)]

    @property
    def own_reviews(self) -> list[OwnReview]:
        found = self.find(OwnReviewed)
        return found.reviews if found else []

    @property
    def lacks_an_own_pass(self) -> bool:
        return any(review.verdict != "pass" for review in self.own_reviews)

    @property
    def proof(self) -> Proof:
        return self.result(Examined).proof

    @property
    def marks(self) -> list[Mark]:
        return self.result(Examined).marks

    @property
    def pushed(self) -> bool:
        return not self.result(Previewed).held

    @property
    def live(self) -> list[Sighting]:
        return self.result(Previewed).live
