"""Which tests matter to a part of a change, from the traces of one whole run of the checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftline.checks.commands import runs_code
from shiftline.checks.kept_runs import recall
from shiftline.checks.named_runs import NamedRun
from shiftline.checks.selection import Selection
from shiftline.checks.trace import Span, Trace
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.journal.results.check import Checked
from shiftline.repo.diff import File, Hunk
from shiftline.text import indent_of

_MOST_WATCHED = 200


def files_to_watch(files: Iterable[File], roles: FileRoles) -> list[str]:
    return [file.path for file in files if file.new and not roles.is_test(file.path)][:_MOST_WATCHED]


@dataclass(frozen=True)
class TestMap:
    """`runs` are those of the commands that run code. Each method gives None where they do not show the answer."""

    runs: Sequence[NamedRun] = ()

    @classmethod
    def of(cls, state: Path, checked: Checked, *, with_criteria: bool = False) -> "TestMap":
        """The map of a change's passing run. It is empty if that was not traced."""
        outcome = recall(state, checked.inputs) if checked.inputs else None
        results = (one for one in checked.results if with_criteria or not one.criterion)
        wanted = {one.command for one in results if runs_code(one.name, criterion=one.criterion)}
        return cls([run for run in outcome.runs if run.command in wanted] if outcome else ())

    @property
    def _traces(self) -> list[Trace]:
        return [run.trace or Trace() for run in self.runs]

    def is_unread(self, path: str) -> bool:
        return bool(self.runs) and all(path in trace.unread for trace in self._traces)

    def lines_run(self, path: str) -> set[int] | None:
        lines = {line for trace in self._traces for line in trace.lines.get(path, ())}
        return lines if self.is_unread(path) or (lines and not self._is_used_unseen(path)) else None

    def _is_used_unseen(self, path: str) -> bool:
        """Whether the file may run where no tracer sees it: as a script, or after a build that read it."""
        for run in self.runs:
            if trace := run.trace:
                spans = trace.spans.get(path, ())
                may_build = run.tests is None and not (spans or path in trace.lines or path in trace.unread)
                if may_build or any(not span.first and span.tests is None for span in spans):
                    return True
        return False

    def tests_at(self, path: str, lines: Iterable[int]) -> Selection | None:
        """Every test that may run one of these lines."""
        return union(self._tests_in(path, self._span_around(path, line)) for line in lines)

    def tests_for(self, file: File, hunks: Iterable[Hunk]) -> Selection | None:
        """Every test that may notice if these hunks of a traced file are undone.

        A test runs the same with and without a hunk until it comes to that hunk's function. That does not hold for an
        edit outside any function's body, such as a new default for an argument.
        """
        if not file.new or file.paths[1:]:
            return None
        if file.old and self.is_unread(file.path):
            return Selection()
        texts = file.new.text.split("\n")
        found = []
        for hunk in hunks:
            edits = [row for row in hunk.rows if row.sign in "+-" and row.text.strip()]
            for row in edits:
                # A removed line stood just above the line whose number it has.
                span = self._span_around(file.path, row.new - (row.sign == "-"))
                if row.sign == "-" and (below := self._span_around(file.path, row.new)) and below.first == row.new:
                    span = span or below
                if span and span.first and indent_of(row.text) < indent_of(texts[span.first - 1]):
                    return None
                found.append(self._tests_in(file.path, span))
            if not edits:
                found.append(self._tests_in(file.path, self._span_around(file.path, 0)))
        return union(found)

    def _span_around(self, path: str, line: int) -> Span | None:
        """The outermost one, since an edit at the edge of an inner function may belong to the function around it."""
        spans = (span for trace in self._traces for span in trace.spans.get(path, ()))
        around = (span for span in spans if not span.first or span.first <= line <= span.last)
        return min(around, key=lambda span: span.first, default=None)

    def _tests_in(self, path: str, outer: Span | None) -> Selection | None:
        """The tests of a span and of those inside it. An inner function may be made once, and called by others."""
        if not outer or self._is_used_unseen(path):
            return None
        spans = (span for trace in self._traces for span in trace.spans.get(path, ()))
        return union(span.tests for span in spans if not outer.first or outer.first <= span.first <= outer.last)


def union(selections: Iterable[Selection | None]) -> Selection | None:
    """The tests of all. None stands for the whole suite."""
    tests: set[str] = set()
    files: set[str] = set()
    for one in selections:
        if one is None:
            return None
        tests.update(one.tests)
        files.update(one.files)
    return Selection().plus(tests, sorted(files))
