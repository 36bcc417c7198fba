"""A merge request's card: what the change does, what needs judgement, what was shown to work, and the details.

A stage's row is placed by its marks. Its lines with a check mark were shown to work, and its others need judgement if
any of them warns. So a new stage's row needs no entry here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from shiftline.amounts import cost, count, first_few
from shiftline.evidence.summary import caught_and_fixed, not_verified, verified
from shiftline.journal.evidence import FileChange, Flag
from shiftline.journal.merge_payload import MergePayload
from shiftline.journal.results.base import Statement
from shiftline.journal.results.develop import OWN_COMMITS
from shiftline.journal.results.evidence import Evidence
from shiftline.journal.results.examine import Examined
from shiftline.journal.results.preview import Previewed
from shiftline.journal.results.review import Reviewed
from shiftline.journal.views import Request
from shiftline.rows import FAILED, PASSED, UNKNOWN, WARNING, CardRow, Span, mark_of, text_row

_DOES = ("Agent says", "Your edit", "Stack", "Built by", "Caused by", "Packages", "Still to do")
# These rows need judgement whatever their marks say, and stay together.
_MIGRATION = ("Migration", "Rows", "Old code", "Seed", "To deploy", "To undo")
# A row that is not listed goes at `...`, so nothing that needs judgement is below a page's text.
_JUDGE = (
    "Not merged", "Spot check", "Assumed", "Your rules", *_MIGRATION, "Contested", "Disputed", "Flags", "Reviewer",
    ..., "Not verified", "Look closely", "No rule", "Pages",
)  # fmt: skip
_SHOWN = ("Verified", "Proof", ..., "Fixed", "Checks", "Forge CI")
_DETAILS = (
    "Migration\ndetails",
    "Page details",
    "Before→after",
    "Commits",
    "Parent\ndecision",
    "Change",
    "Models",
    "Cost",
)
# A flag is left to the details if one of these rows says the same at more length.
_FLAGS_WITH_A_ROW = {
    "contested": "Contested", "page-failed": "Pages", "not-opened": "Pages", "schema (expected)": "To deploy",
}  # fmt: skip
# And these rows are, if the flag says the same.
_ROWS_WITH_A_FLAG = {"Proof": "unproven", "Old tests": "tests-weakened"}
# What an inbox row says for the first row that needs judgement, if not its label.
_REASONS = {"Your rules": "see rules", "Reviewer": "review note", "Pages": "see pages", "Not verified": "unverified"}
# The label for the lines of a row that passed, where its other lines need judgement.
_PASSED_PART = {"Pages": "Same pages"}
_MOST_REASONS = 3


@dataclass(frozen=True)
class MergeCard:
    """The rows of a card, by section. `reason` says in a word or two why the request waits for the operator."""

    does: list[CardRow]
    judge: list[CardRow]
    shown: list[CardRow]
    details: list[CardRow]
    reason: str

    @property
    def rows(self) -> list[CardRow]:
        return [*self.does, *self.judge, *self.shown, *self.details]


def merge_card(request: Request) -> MergeCard:
    merge = request.merge
    assert merge
    evidence = merge.evidence
    rows = [*_request_rows(request, merge), *_summary_rows(evidence, merge.commit), *_result_rows(merge)]
    rows = [row for row in rows if row.lines]
    labels = {row.label for row in rows}
    repeated = [flag for flag in evidence.reasons if _FLAGS_WITH_A_ROW.get(flag.label) in labels]
    judge = _flag_rows([flag for flag in evidence.reasons if flag not in repeated])
    details = _flag_rows(repeated)
    does, shown = list[CardRow](), list[CardRow]()
    for row in rows:
        if row.label in _DETAILS or _is_repetition(row, merge):
            details.append(row)
        elif row.label in (*_MIGRATION, "Spot check", "Disputed"):
            judge.append(row)
        elif row.label in _DOES and (row.label != "Packages" or not _warns(row)):
            does.append(row)
        elif _warns(row):
            judge.append(CardRow(row.label, [line for line in row.lines if not _has_passed(line)]))
            shown.append(CardRow(_PASSED_PART.get(row.label, row.label), list(filter(_has_passed, row.lines))))
        else:
            shown.append(row)
    judge = _in_order(judge, _JUDGE)
    if not judge and merge.obstacle not in ("", OWN_COMMITS):
        judge = [CardRow("No rule", [[UNKNOWN, (f" {merge.obstacle}", "")]])]
    return MergeCard(
        _in_order(does, (*_DOES, ...)),
        judge,
        _in_order(shown, _SHOWN),
        _in_order(details, (..., *_DETAILS)),
        _reason(request, merge, judge),
    )


def change_size(files: Sequence[FileChange]) -> str:
    return f"{count(len(files), 'file')} {line_counts(files)}"


def line_counts(files: Sequence[FileChange]) -> str:
    return f"+{sum(file.added for file in files)} -{sum(file.removed for file in files)}"


def flag_names(evidence: Evidence) -> str:
    return ", ".join(dict.fromkeys(flag.label for flag in evidence.reasons))


def forge_checks(request: Request) -> CardRow:
    """The pull request's number and checks. The row has no lines if there is no pull request."""
    if not (pull := request.pull):
        return CardRow("Forge CI", [])
    marks = {"passed": PASSED, "failed": FAILED, "pending": ("…", "yellow")}
    checks = [span for name, state in pull.checks.items() for span in ((" ", ""), marks[state], (f" {name} ", ""))]
    return CardRow("Forge CI", [[(f"#{pull.number}", ""), *(checks or [(" no checks reported", "dim")])]])


def models_row(merge: MergePayload) -> CardRow:
    """A line for each model, or for each sequence of them, with the agents that used it."""
    agents: dict[str, list[str]] = {}
    for agent, models in merge.models_used.items():
        agents.setdefault(", then ".join(models), []).append(agent)
    return CardRow("Models", [[(models, ""), (f" ({', '.join(names)})", "dim")] for models, names in agents.items()])


def _reason(request: Request, merge: MergePayload, judge: list[CardRow]) -> str:
    if request.has_draft:
        return "edit unsent"
    if request.result:
        return "held up"
    if flags := merge.evidence.unexpected:
        return flags[0]
    if any(review.verdict == "unreviewed" for review in merge.evidence.own_reviews):
        return "unreviewed"
    if merge.evidence.kinds_with_gaps:
        return "gap in proof"
    if merge.edit:
        return "your edit"
    if not judge:
        return f"after {request.stacked_on}" if request.stacked_on else "no rule"
    # Most changes leave something unverified, so any other row says more.
    label = min(judge, key=lambda row: row.label == "Not verified").label
    if label == "Flags":
        return merge.flags[0]
    return "see data" if label in _MIGRATION else _REASONS.get(label, label.lower())


def _in_order(rows: Iterable[CardRow], order: Sequence[object]) -> list[CardRow]:
    def position(row: CardRow) -> int:
        return order.index(row.label if row.label in order else ...)

    return sorted((row for row in rows if row.lines), key=position)


def _warns(row: CardRow) -> bool:
    styles = {word for line in row.lines for text, style in line if text for word in style.split()}
    return bool(styles & {"yellow", "red"}) or any(mark_of(line) == "●" for line in row.lines)


def _has_passed(line: list[Span]) -> bool:
    return mark_of(line) == PASSED[0] and not _warns(CardRow("", [line]))


def _is_repetition(row: CardRow, merge: MergePayload) -> bool:
    """Whether a flag or a verified claim already says what the row says."""
    if row.label == "Proof" and not _warns(row):
        return any("fails before" in how for _, how in verified(merge.evidence))
    return _ROWS_WITH_A_FLAG.get(row.label) in merge.flags


def _request_rows(request: Request, merge: MergePayload) -> Iterator[CardRow]:
    if request.spot_check:
        yield text_row("Spot check", "drawn at random from what a rule merges. Decide it on its own", "cyan")
    if parent := request.stacked_on:
        yield text_row("Stack", f"built on {parent}, which must merge first. This card is only about what it adds")
    yield forge_checks(request)
    yield models_row(merge)
    if edit := merge.edit:
        yield text_row("Agent says", edit.summary, "italic")
        files = [[(file.path, ""), (f" {line_counts([file])}", "dim")] for file in edit.files]
        yield CardRow("Your edit", files)
        if edit.held:
            yield CardRow("Not merged", [[WARNING, (f" you approved your edit, but {edit.held}", "")]])


def _result_rows(merge: MergePayload) -> Iterator[CardRow]:
    has_passed_review = merge.evidence.result(Reviewed).verdict == "pass"
    for row in (row for result in merge.evidence.results for row in result.rows()):
        if row.label == "Checks" and has_passed_review:
            checks = [*row.lines[0], ("  ", "")] if row.lines[0] else []
            yield CardRow(row.label, [[*checks, PASSED, (" review", "")]])
        else:
            yield row


def _summary_rows(evidence: Evidence, commit: str) -> Iterator[CardRow]:
    if paths := evidence.kinds.paths("config"):
        yield CardRow("Config", [[WARNING, (f" no rule merges {first_few(paths)}", "")]])
    yield text_row("Parent\ndecision", evidence.why.partition("\n")[2])
    claims, gaps = _statements(verified(evidence), PASSED), not_verified(evidence)
    if evidence.kinds.needs_a_failing_test and not claims and evidence.proof.proven:
        gaps.insert(0, ("What the ticket says", "none of it has a test of its own"))
    yield CardRow("Verified", claims)
    yield CardRow("Fixed", _statements(caught_and_fixed(evidence), ("•", "cyan")))
    yield CardRow("Not verified", _statements(gaps, UNKNOWN))
    yield CardRow("Before→after", list(evidence.result(Examined).before_and_after(evidence.checks)))
    if evidence.behind:
        yield CardRow("Base", [[WARNING, (f" when it was checked, {evidence.into} was {evidence.behind}", "")]])
    held = evidence.result(Previewed).held
    place = f"commit {commit[:7]} on top of {evidence.base[:7]}"
    yield text_row("Change", f"{place}; not pushed, since {held}" if held else place)
    spent = f"{cost(evidence.usd, evidence.unpriced_calls)} for {count(evidence.turns, 'model call')}"
    if evidence.testing and evidence.testing.usd:
        spent += f", {cost(evidence.testing.usd, 0)} of it for the tester"
    spent += "".join(f", {cost(own.usd, 0)} for the {own.reviewer}" for own in evidence.own_reviews if own.usd)
    yield text_row("Cost", spent)


def _statements(statements: Sequence[Statement], mark: Span) -> list[list[Span]]:
    return [[mark, (f" {text}", ""), (f" ({how})", "dim")] for text, how in statements]


def _flag_rows(reasons: list[Flag]) -> list[CardRow]:
    """A line for each unexpected flag. The expected ones share a line that names them first, since it may be cut."""
    groups = {flag.name: [other for other in reasons if other.name == flag.name] for flag in reasons}.values()
    unexpected = [flags for flags in groups if not flags[0].expected]
    rows = [CardRow("Flags", [[WARNING, (f" {own[0].name}: {_causes(own)}", "bold yellow")] for own in unexpected])]
    if expected := [flags for flags in groups if flags[0].expected]:
        names = ", ".join(flags[0].label for flags in expected)
        rows.append(CardRow("Flags", [[("•", ""), (f" {names}: {'; '.join(map(_causes, expected))}", "")]]))
    return rows


def _causes(flags: list[Flag]) -> str:
    # The reviewer's risks come first, and are all shown, since some may lie outside the diff.
    shown = max(_MOST_REASONS, sum(flag.about == "review" for flag in flags))
    more = [f"{len(flags) - shown} more"] if flags[shown:] else []
    return "; ".join([*map(str, flags[:shown]), *more])
