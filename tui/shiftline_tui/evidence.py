"""What code saw of a change, as the rows of its card."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from shiftline.journal.events import PullSeen
from shiftline.journal.evidence import CheckResult, Evidence, Flag, Proof
from shiftline_tui.text import OUTSIDE_CAVEAT, cost, count, plain

_MOST_TESTS = 6
_MOST_REASONS = 3
_PASSED, _FAILED, _UNKNOWN = ("✓", "green"), ("✗", "red"), ("?", "yellow")
_ON_BASE = {"red": _FAILED, "green": ("✓", "dim"), "untried": _UNKNOWN}
_VERDICTS = {"pass": ("✓ pass", "green"), "rework": ("! asks for changes", "yellow")}


def evidence_rows(evidence: Evidence, commit: str) -> Iterator[tuple[str, Text]]:
    """The verdicts come first, so that all of them are in view on a small screen. What stands behind them follows."""
    proof, (why, _, above) = evidence.proof or Proof(), evidence.why.partition("\n")
    if why:
        yield "Why", plain(why)
    checks = [_result(check, f"{check.name} {check.seconds:.1f} s") for check in evidence.checks if not check.criterion]
    yield "Checks", Text("  ").join(checks)
    proven = Text.assemble(_PASSED, " red without it, green with it")
    yield "Proof", proven if proof.proven else Text("! nothing fails without the change", "yellow")
    if evidence.live:
        sightings = (Text.assemble(_PASSED if one.passed else _UNKNOWN, plain(f" {one.text}")) for one in evidence.live)
        yield "Live", Text("\n").join(sightings)
    notes = f", {count(len(evidence.findings), 'note')}" * bool(evidence.findings)
    yield "Review", Text.assemble(_VERDICTS.get(evidence.review, ("! unreviewed", "yellow")), notes)
    yield "Flags", Text("\n").join(_flags(evidence.reasons)) or Text("none")
    yield "Read", _where_to_read(evidence)
    added, removed = sum(file.added for file in evidence.files), sum(file.removed for file in evidence.files)
    size = plain(f"{count(len(evidence.files), 'file')} +{added} -{removed}, {commit[:7]} on {evidence.base[:7]}")
    yield "Change", size + plain(f"\nnot pushed, since {evidence.held}" * (not evidence.pushed), "yellow")
    yield "Cost", plain(f"{cost(evidence.usd, evidence.unpriced_calls)}, {count(evidence.turns, 'turn')}")
    if evidence.outside:
        yield "Agent", plain(f"{evidence.outside}: {OUTSIDE_CAVEAT}", "yellow")
    behind = {
        "Notes": plain("\n".join(map(str, evidence.findings))),
        "Tried": Text("\n").join(_proof(evidence, proof)),
        "It says" if evidence.by == "developer" else "Yours": plain(evidence.summary, "italic"),
        "Left": plain(evidence.remaining, "italic"),
        "Under": plain(above),
    }
    yield from ((label, text) for label, text in behind.items() if text)


def forge_checks(pull: PullSeen) -> Text:
    marks = {"passed": _PASSED, "failed": _FAILED, "pending": ("…", "yellow")}
    checks = Text("  ").join(Text.assemble(marks[state], plain(f" {name}")) for name, state in pull.checks.items())
    return Text(f"#{pull.number} ") + (checks or Text("no checks reported", "dim"))


def flag_names(evidence: Evidence) -> str:
    expected = {flag.name: flag.expected for flag in evidence.reasons}
    return ", ".join(name + " (expected)" * announced for name, announced in expected.items())


def _proof(evidence: Evidence, proof: Proof) -> Iterator[Text]:
    """Each criterion and changed test, on the base and then on the change."""
    before = {result.command: "green" if result.passed else "red" for result in proof.on_base}
    for check in (check for check in evidence.checks if check.criterion):
        yield _turning(before.get(check.command, "untried"), check.name)
        yield plain(f"    {check.command}", "dim")
    yield from (plain(f"? {text} (no command checks this)", "yellow") for text in evidence.unchecked)
    yield from (_turning(colour, path) for path, colour in list(proof.tests.items())[:_MOST_TESTS])
    if more := list(proof.tests.values())[_MOST_TESTS:]:
        yield Text(f"    and {count(len(more), 'more file')} of tests, {more.count('red')} red on the base", "dim")
    if "red" not in proof.tests.values():
        red = (result for result in proof.on_base if not (result.passed or result.criterion))
        yield from (_turning("red", f"check {result.name}") for result in red)
    if proof.base_tests:
        passed = all(result.passed for result in proof.base_tests)
        yield Text.assemble(_PASSED if passed else _FAILED, f" the base's tests {'still pass' if passed else 'fail'}")


def _turning(on_base: str, name: str) -> Text:
    return Text.assemble(_ON_BASE[on_base], ("→", "dim"), _PASSED, plain(f" {name}"))


def _flags(reasons: list[Flag]) -> Iterator[Text]:
    for name, times in Counter(flag.name for flag in reasons).items():
        own = [flag for flag in reasons if flag.name == name]
        said = "; ".join(map(str, own[:_MOST_REASONS])) + f"; {times - _MOST_REASONS} more" * (times > _MOST_REASONS)
        if own[0].expected:
            yield plain(f"{name} (expected): {said}", "dim")
        else:
            yield Text(f"! {name}", "bold yellow") + plain(f": {said}", "yellow")


def _where_to_read(evidence: Evidence) -> Text:
    undone = Counter(mark.undone for mark in evidence.marks)
    doubted = sum(bool(mark.doubts) and mark.undone != "unnoticed" for mark in evidence.marks)
    said = [f"{count(undone['unnoticed'], 'hunk')} that no check depends on"] * bool(undone["unnoticed"])
    said += [f"{count(doubted, 'hunk')} that no check can vouch for"] * bool(doubted)
    said += [f"{count(undone['untried'], 'hunk')} not tried: out of time"] * bool(undone["untried"])
    if said:
        return Text("\n".join(said), "yellow")
    return Text.assemble(_PASSED, " each source hunk is needed") if undone["noticed"] else Text("no source to try")


def _result(check: CheckResult, label: str) -> Text:
    return Text.assemble(_PASSED if check.passed else _FAILED, plain(f" {label}"))
