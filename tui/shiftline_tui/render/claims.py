"""The rows of a card that say what was verified, what was fixed, what was not verified and what is contested."""

from collections.abc import Iterator, Sequence
from textwrap import dedent

from rich.text import Text

from shiftline import (
    Evidence,
    Finding,
    IndependentResult,
    caught_and_fixed,
    contested,
    not_verified,
    standing_of,
    verified,
)
from shiftline_tui.render.text import plain

# The rest of the verified claims come last, so that every verdict fits on a small screen.
_FIRST_VERIFIED = 3
_SOURCE_LINES, _MESSAGE_LINES, _OUTPUT_LINES = 8, 4, 4


def contested_rows(evidence: Evidence) -> Iterator[tuple[str, Text]]:
    if failed := contested(evidence):
        yield "Contested", Text("\n").join(line for result in failed for line in _failure_lines(result))


def claim_rows(evidence: Evidence) -> Iterator[tuple[str, Text]]:
    claims = verified(evidence)
    first = _statements(claims[:_FIRST_VERIFIED], "✓ ", "green") or Text(
        "nothing that the ticket says has a test of its own", "yellow"
    )
    if claims[_FIRST_VERIFIED:]:
        first += Text(f"\n  and {len(claims) - _FIRST_VERIFIED} more, below", "dim")
    yield "Verified", first
    if fixed := caught_and_fixed(evidence):
        yield "Fixed", _statements(fixed, "• ", "cyan")
    if gaps := not_verified(evidence):
        yield "Not verified", _statements(gaps, "? ", "yellow")


def further_claims(evidence: Evidence) -> Text:
    return _statements(verified(evidence)[_FIRST_VERIFIED:], "✓ ", "green")


def finding_lines(finding: Finding) -> Iterator[Text]:
    run = finding.reproduction
    style = "bold red" if run and run.reproduced else "dim"
    yield plain(str(finding)) + plain(f" ({standing_of(finding)})", style)
    if run:
        yield plain(f"  $ {run.on_change.command}", "dim")
        for side, result in (("base", run.on_base), ("change", run.on_change)):
            last = result.output.splitlines()[-_OUTPUT_LINES:]
            yield Text(f"  {side}: ", "dim") + plain("\n    ".join(last))


def _statements(statements: Sequence[tuple[str, str]], mark: str, style: str) -> Text:
    return Text("\n").join(
        Text.assemble((mark, style), plain(text), plain(f" ({how})", "dim")) for text, how in statements
    )


def _failure_lines(result: IndependentResult) -> Iterator[Text]:
    """The runner's message has the expected and actual results, and the test's source has the input."""
    yield Text("✗ ", "bold red") + plain(result.test.claim, "bold")
    yield plain(_first_lines(result.message, _MESSAGE_LINES), "red")
    yield plain(_first_lines(dedent(result.source), _SOURCE_LINES), "dim")
    if result.dispute:
        yield plain(f"The developer says: {result.dispute}", "italic")


def _first_lines(text: str, most: int) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join([*lines[:most], "…"] if lines[most:] else lines)
