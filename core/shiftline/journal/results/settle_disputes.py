"""The criteria of a ticket that the operator must judge."""

from collections.abc import Iterator

from shiftline.journal.events import OPERATOR
from shiftline.journal.evidence import CriterionChange, Flag
from shiftline.journal.results.base import StageResult
from shiftline.rows import CardRow, Span


class SettledCriteria(StageResult):
    """`unchecked` are the criteria that have no command, and `changed_criteria` those replaced after a dispute."""

    unchecked: list[str] = []
    changed_criteria: list[CriterionChange] = []

    def rows(self) -> Iterator[CardRow]:
        lines: list[list[Span]] = []
        for change in self.changed_criteria:
            lines += [[(f"- {criterion}", "red")] for criterion in change.removed]
            lines += [[(f"+ {criterion}", "green")] for criterion in change.added]
            lines.append([(f"The developer said: {change.dispute}", "italic")])
        yield CardRow("Disputed", lines)

    def flags(self) -> Iterator[Flag]:
        for change in self.changed_criteria:
            who = "you" if change.by == OPERATOR else f"the {change.by}"
            yield Flag(name="criterion-changed", text=f"by {who}, after a dispute")

    def obstacles(self) -> Iterator[str]:
        if self.unchecked:
            yield "a criterion needs your eyes"
