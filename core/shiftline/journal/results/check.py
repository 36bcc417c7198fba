"""The checks and criteria of a change, as they ran on a clean checkout."""

from collections.abc import Iterator
from typing import Any

from shiftline.journal.evidence import CheckResult, Flag
from shiftline.journal.results.base import StageFinished
from shiftline.rows import FAILED, PASSED, CardRow, Span


class Checked(StageFinished, name="Checked"):
    """The results of the checks. `flaky` are those that failed on this commit before they passed.

    `inputs` is a key for everything besides the code that this result and those of later stages depend on.
    """

    results: list[CheckResult]
    flaky: list[str] = []
    inputs: str = ""

    def rows(self) -> Iterator[CardRow]:
        line: list[Span] = []
        for check in self.results:
            if not check.criterion:
                line += [("  ", ""), PASSED if check.passed else FAILED, (f" {check.name} {check.seconds:.1f} s", "")]
        yield CardRow("Checks", [line[1:]])

    def flags(self) -> Iterator[Flag]:
        return map(flaky_flag, self.flaky)

    def json_fields(self) -> dict[str, Any]:
        return {"checks": [check.model_dump(mode="json") for check in self.results]}


def flaky_flag(check: str) -> Flag:
    return Flag(name="flaky", text=f"`{check}` both passed and failed on this commit")
