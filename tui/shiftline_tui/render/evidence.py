"""The evidence for a change, as the rows of its merge request's card."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from shiftline import OPERATOR, CheckResult, Evidence, Flag, Proof, PullSeen
from shiftline_tui.render.claims import claim_rows, contested_rows, finding_lines, further_claims
from shiftline_tui.render.pages import page_details, pages_row
from shiftline_tui.render.text import OUTSIDE_CAVEAT, cost, count, plain

_MAX_TESTS = 6
_MAX_REASONS = 3
_PASSED = ("✓", "green")
_FAILED = ("✗", "red")
_UNKNOWN = ("?", "yellow")
_ON_BASE = {"red": _FAILED, "green": ("✓", "dim"), "untried": _UNKNOWN}
_VERDICTS = {"pass": ("✓ pass", "green"), "rework": ("! asks for changes", "yellow")}


def evidence_rows(evidence: Evidence, commit: str) -> Iterator[tuple[str, Text]]:
    """Labels and values. The verdicts come before the details, so that they all fit on a small screen."""
    proof = evidence.proof or Proof()
    reason, _, parent_decisions = evidence.why.partition("\n")
    yield from contested_rows(evidence)
    flags = Text("\n").join(_flag_lines(evidence.reasons))
    if evidence.unexpected:
        yield "Flags", flags
    if reason:
        yield "Implements", plain(f"decision {reason}")
    if evidence.browsing and (pages := pages_row(evidence.browsing)):
        yield "Pages", pages
    yield from claim_rows(evidence)
    yield "Checks", Text("  ").join(_check_result(check) for check in evidence.checks if not check.criterion)
    yield "Proof", _proof(proof)
    if evidence.live:
        results = (
            Text.assemble(_PASSED if live.passed else _UNKNOWN, plain(f" {live.text}")) for live in evidence.live
        )
        yield "Preview", Text("\n").join(results)
    yield "Reviewer", _review(evidence)
    if not evidence.unexpected:
        yield "Flags", flags or Text("none")
    if where := _where_to_read(evidence):
        yield "Look closely", where
    yield "Change", _change_summary(evidence, commit)
    yield "Cost", _cost(evidence)
    if evidence.outside:
        yield "Built by", plain(f"{evidence.outside}: {OUTSIDE_CAVEAT}", "yellow")
    summary_label = "Your\nsummary" if evidence.by == OPERATOR else "Agent's\nsummary"
    details = {
        "Disputed": Text("\n").join(_dispute_lines(evidence)),
        "Reviewer's\nnotes": Text("\n").join(line for finding in evidence.findings for line in finding_lines(finding)),
        "Old tests": plain(
            "\n".join(
                [*(f"✗ {name}" for name in proof.broken), *(f"? {name} no longer runs" for name in proof.missing)]
            ),
            "yellow",
        ),
        "Page details": page_details(evidence.browsing) if evidence.browsing else Text(),
        "Verified too": further_claims(evidence),
        "Before→after": Text("\n").join(_proof_lines(evidence, proof)),
        summary_label: plain(evidence.summary, "italic"),
        "Still to do": plain(evidence.remaining, "italic"),
        "Parent\ndecision": plain(parent_decisions),
    }
    yield from ((label, text) for label, text in details.items() if text)


def forge_checks(pull: PullSeen) -> Text:
    marks = {"passed": _PASSED, "failed": _FAILED, "pending": ("…", "yellow")}
    checks = Text("  ").join(Text.assemble(marks[state], plain(f" {name}")) for name, state in pull.checks.items())
    return Text(f"#{pull.number} ") + (checks or Text("no checks reported", "dim"))


def flag_names(evidence: Evidence) -> str:
    expected = {flag.name: flag.expected for flag in evidence.reasons}
    return ", ".join(f"{name} (expected)" if is_expected else name for name, is_expected in expected.items())


def _proof(proof: Proof) -> Text:
    if not proof.proven:
        return Text("! no check or criterion fails without the change", "yellow")
    if proof.by_search_alone:
        return Text("! only a text search fails without the change", "yellow")
    if not proof.by_test:
        return Text("! a command fails without the change, but no test does", "yellow")
    names = list(dict.fromkeys(name for names in (proof.failing or {}).values() for name in names))
    text = Text.assemble(_PASSED, " a test fails before, passes after")
    if names:
        more = f" and {len(names) - 1} more" if names[1:] else ""
        text += plain(f": {names[0].partition('::')[2] or names[0]}{more}", "dim")
    return text


def _cost(evidence: Evidence) -> Text:
    text = f"{cost(evidence.usd, evidence.unpriced_calls)} for {count(evidence.turns, 'model call')}"
    if evidence.testing and evidence.testing.usd:
        text += f", {cost(evidence.testing.usd, 0)} of it for the tester"
    return plain(text)


def _review(evidence: Evidence) -> Text:
    text = Text.assemble(_VERDICTS.get(evidence.review, ("! unreviewed", "yellow")))
    if evidence.findings:
        text.append(f", {count(len(evidence.findings), 'note')}")
    if reproduced := sum(1 for note in evidence.findings if note.reproduction and note.reproduction.reproduced):
        text.append(f", {reproduced} reproduced", "bold red")
    return text


def change_size(evidence: Evidence) -> str:
    added = sum(file.added for file in evidence.files)
    removed = sum(file.removed for file in evidence.files)
    return f"{count(len(evidence.files), 'file')} +{added} -{removed}"


def _change_summary(evidence: Evidence, commit: str) -> Text:
    text = plain(f"{change_size(evidence)}, commit {commit[:7]} on top of {evidence.base[:7]}")
    if not evidence.pushed:
        text += plain(f"\nnot pushed, since {evidence.held}")
    if evidence.behind:
        text += plain(f"\nwhen it was checked, {evidence.into} was {evidence.behind}", "yellow")
    return text


def _proof_lines(evidence: Evidence, proof: Proof) -> Iterator[Text]:
    """The result of each criterion and changed test, first on the base and then on the change."""
    on_base = {result.command: "green" if result.passed else "red" for result in proof.on_base}
    for check in evidence.checks:
        if check.criterion:
            yield _before_and_after(on_base.get(check.command, "untried"), check.name)
            yield plain(f"    {check.command}", "dim")
    for path, colour in list(proof.tests.items())[:_MAX_TESTS]:
        yield _before_and_after(colour, path)
    if more := list(proof.tests.values())[_MAX_TESTS:]:
        yield Text(f"    and {count(len(more), 'more test file')}, {more.count('red')} failing on the base", "dim")
    if "red" not in proof.tests.values():
        for result in proof.on_base:
            if not (result.passed or result.criterion):
                yield _before_and_after("red", f"check {result.name}")
    if proof.base_tests:
        passed = all(result.passed for result in proof.base_tests)
        yield Text.assemble(
            _PASSED if passed else _FAILED, f" the tests from before the change {'still pass' if passed else 'fail'}"
        )


def _dispute_lines(evidence: Evidence) -> Iterator[Text]:
    for change in evidence.changed_criteria:
        yield from (plain(f"- {criterion}", "red") for criterion in change.removed)
        yield from (plain(f"+ {criterion}", "green") for criterion in change.added)
        yield plain(f"The developer said: {change.dispute}", "italic")


def _before_and_after(on_base: str, name: str) -> Text:
    return Text.assemble(_ON_BASE[on_base], ("→", "dim"), _PASSED, plain(f" {name}"))


def _flag_lines(reasons: list[Flag]) -> Iterator[Text]:
    for name in dict.fromkeys(flag.name for flag in reasons):
        flags = [flag for flag in reasons if flag.name == name]
        explanation = "; ".join(map(str, flags[:_MAX_REASONS]))
        if len(flags) > _MAX_REASONS:
            explanation += f"; {len(flags) - _MAX_REASONS} more"
        if flags[0].expected:
            yield plain(f"{name} (expected): {explanation}. The spec announced this.", "dim")
        else:
            yield Text(f"! {name}", "bold yellow") + plain(f": {explanation}", "yellow")


def _where_to_read(evidence: Evidence) -> Text:
    undone = Counter(mark.undone for mark in evidence.marks)
    doubted = sum(1 for mark in evidence.marks if mark.doubts and mark.undone != "unnoticed")
    hunk_counts = {
        "that no check depends on": undone["unnoticed"],
        "that no check can vouch for": doubted,
        "not tried in the time allowed": undone["untried"],
    }
    warnings = [f"{count(hunks, 'hunk')} {description}" for description, hunks in hunk_counts.items() if hunks]
    return Text("\n".join(warnings), "yellow")


def _check_result(check: CheckResult) -> Text:
    return Text.assemble(_PASSED if check.passed else _FAILED, plain(f" {check.name} {check.seconds:.1f} s"))
