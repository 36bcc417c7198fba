"""What the tester's tests showed of a change."""

from collections.abc import Iterator
from textwrap import dedent
from typing import Any

from shiftline.amounts import count
from shiftline.journal.evidence import Claim, Flag, IndependentResult, IndependentTest
from shiftline.journal.results.base import StageFinished, StageResult, Statement
from shiftline.rows import FAILED, PASSED, CardRow, Span

_SOURCE_LINES, _MESSAGE_LINES, _DIFFERENCE_LINES = 8, 4, 7


class Tested(StageFinished, name="Tested"):
    """One run of the tester's tests, which is empty unless `had_tester`. `Testing` sums up all the runs.

    `taken` are the tests' paths at which the developer had files of its own. `joined` are those added to the commit.
    `unreached` are the changed places of a refactor that no input runs.
    """

    had_tester: bool = True
    results: list[IndependentResult] = []
    unreached: list[str] = []
    taken: list[str] = []
    joined: list[str] = []
    sent_back: list[IndependentResult] = []


class Testing(StageResult):
    """The tester's work on a change. `problem` says why there is none, and `files` are its tests by path.

    `caught` are the tests that failed on an earlier version and now pass, and `joined` the files added to the change.
    """

    results: list[IndependentResult] = []
    unreached: list[str] = []
    files: dict[str, str] = {}
    untestable: list[str] = []
    problem: str = ""
    caught: list[IndependentTest] = []
    joined: list[str] = []
    usd: float = 0

    @property
    def contested(self) -> list[IndependentResult]:
        return [result for result in self.results if result.state == "failed"]

    @property
    def fails_on_base(self) -> bool:
        return not all(result.test.passes_on_base for result in self.results)

    def rows(self) -> Iterator[CardRow]:
        yield CardRow("Contested", [line for result in self.contested for line in _failure_lines(result)])

    def flags(self) -> Iterator[Flag]:
        if self.problem:
            yield Flag(name="untested", text=self.problem)
        elif all(result.state == "not run" for result in self.results):
            yield Flag(name="untested", text="none of the tester's tests ran")
        for result in self.results:
            if result.state == "failed":
                yield Flag(name="contested", text=result.test.claim)
            elif result.state == "flaky":
                yield Flag(name="flaky", text=f"the independent test of `{result.test.claim}` both passed and failed")
        for claim in (test.claim for test in self.caught if not test.is_founded):
            text = f"the code was changed to pass `{claim}`, which is not in the ticket and not true of the base"
            yield Flag(name="unfounded-test", text=text)

    def obstacles(self) -> Iterator[str]:
        if any(result.state != "passed" for result in self.results):
            yield "an independent test did not pass"
        if self.results and not self.fails_on_base:
            yield "no independent test fails without it"

    def claims(self) -> Iterator[Claim]:
        for text in dict.fromkeys(result.test.claim for result in self.results):
            yield _claim(text, [result for result in self.results if result.test.claim == text])
        for text in self.untestable:
            yield Claim(text=text, state="unverified", how="the tester could not test it")

    def json_fields(self) -> dict[str, Any]:
        return {"testing": super().json_fields()}


class OutputsCompared(Testing):
    """The tester's work on a refactor. Its tests are inputs, and one has `passed` if its output is as on the base."""

    def rows(self) -> Iterator[CardRow]:
        lines = [line for result in self.contested for line in _failure_lines(result, _DIFFERENCE_LINES)]
        yield CardRow("Contested", lines)
        same = sum(result.state == "passed" for result in self.results)
        lines = [[PASSED, (f" the same before and after, for {count(same, 'set')} of inputs", "")]] if same else []
        if differing := len(self.contested):
            lines = [[FAILED, (f" not the same for {differing} of {count(same + differing, 'set')} of inputs", "")]]
        discarded = (result for result in self.results if result.state == "not run")
        lines += [[(f"not counted: {result.test.claim} ({result.message})", "dim")] for result in discarded]
        yield CardRow("Outputs", lines)

    def flags(self) -> Iterator[Flag]:
        for result in self.contested:
            yield Flag(name="contested", text=f"the refactor changes the output for: {result.test.claim}")

    def obstacles(self) -> Iterator[str]:
        if self.unreached:
            yield "no input runs some of its changed lines"
        if not all(result.test.protects for result in self.results):
            yield "the tester finds that its ticket asks for more than a refactor"

    def claims(self) -> Iterator[Claim]:
        for result in self.results:
            text = result.test.claim
            if result.state == "failed":
                yield Claim(text=text, state="failed", how="its output differs")
            elif not result.test.protects:
                yield Claim(text=text, state="unverified", how="it asks for new behavior, and none was seen")
            elif result.state == "passed":
                yield Claim(text=text, state="verified", how="same output before and after")
        for text in self.untestable:
            yield Claim(text=text, state="unverified", how="the tester could not reach it")

    def gaps(self) -> Iterator[Statement]:
        yield from ((place, "no input of the tester runs it") for place in self.unreached)
        if all(result.state == "not run" for result in self.results):
            yield "That its outputs are the same", "no input could be compared"


def _claim(text: str, results: list[IndependentResult]) -> Claim:
    """The claim's state, which is that of its worst test."""
    states = {result.state for result in results}
    if "failed" in states:
        return Claim(text=text, state="failed", how="an independent test fails")
    if states != {"passed"}:
        how = "its test both passed and failed" if "flaky" in states else "its test did not run"
        return Claim(text=text, state="unverified", how=how)
    if not all(result.test.passes_on_base for result in results):
        return Claim(text=text, state="verified", how="independent test")
    if all(result.test.protects or not result.test.quotes_ticket for result in results):
        return Claim(text=text, state="verified", how="independent test, as before")
    return Claim(text=text, state="unverified", how="its test passes without the change too")


def _failure_lines(result: IndependentResult, message_lines: int = _MESSAGE_LINES) -> Iterator[list[Span]]:
    """The card's lines for a failed test: its claim, the runner's message, its source and any dispute."""
    yield [(f"✗ {result.test.claim}", "bold red")]
    yield [(_first_lines(result.message, message_lines), "red")]
    yield [(_first_lines(dedent(result.source), _SOURCE_LINES), "dim")]
    if result.dispute:
        yield [(f"The developer says: {result.dispute}", "italic")]


def _first_lines(text: str, most: int) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join([*lines[:most], "…"] if lines[most:] else lines)
