"""Comparing what the tester's inputs print before and after a refactor, and finding the lines that none runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from shiftline.ecosystems.common.nodes import FUNCTIONS, lines_of, walk
from shiftline.evidence.coverage.probes import changed_lines, with_probes
from shiftline.evidence.refactors.outputs import NOT_BUILT, Contents, InputRunner, Output, first_differences
from shiftline.evidence.summary import ranges_of
from shiftline.evidence.syntax import Parsed, parse
from shiftline.journal.evidence import IndependentResult, IndependentTest
from shiftline.repo.diff import File
from shiftline.sandbox.process import clip

VARIES = "its output varies on the base"
_IDLE = "it runs none of the changed code"
_FURTHER_RUNS = 2
_MOST_EMPTIED = 8
_SOURCE_CHARS, _OUTPUT_CHARS = 4000, 1500


@dataclass
class _ProbedSide:
    """The lines that a change adds (`+`) or removes (`-`). `lines` has the probes of those that can take one."""

    files: Sequence[File]
    sign: str
    lines: dict[str, dict[int, list[int]]] = field(default_factory=dict)

    def sources(self, folder: Path) -> Contents:
        numbers, sources = count(), {}
        for file in self.files:
            side = file.new if self.sign == "+" else file.old
            if side and (parsed := parse(side.path, side.content)):
                probed = with_probes(parsed, _with_bodies(parsed, changed_lines(file, self.sign)), folder, numbers)
                if probed.lines:
                    sources[side.path], self.lines[side.path] = probed.source, probed.lines
        return sources

    def not_run(self, outputs: Sequence[Output]) -> Iterator[str]:
        ran = {probe for output in outputs for probe in output.probes}
        for path, lines in self.lines.items():
            if missed := sorted(line for line, probes in lines.items() if not ran.issuperset(probes)):
                yield f"{path}:{ranges_of(missed)}{' on the base' if self.sign == '-' else ''}"


def compare_outputs(
    inputs: InputRunner, tests: Sequence[IndependentTest], head: str, files: Sequence[File]
) -> tuple[list[IndependentResult], list[str]]:
    """Each input's result, and the changed places in `files` that no counted input runs.

    A difference always counts. The same output counts only if the input ran changed code: a probe shows that, or, in a
    file that takes none, another output once the file is emptied.
    """
    old, new = _ProbedSide(files, "-"), _ProbedSide(files, "+")
    # The base runs first and last, so that an input which prints the time is seen to vary.
    before, after = [inputs.run(inputs.base)], [inputs.run(head)]
    on_new, on_old = inputs.run(head, new.sources), inputs.run(inputs.base, old.sources)
    stable = [test.check for test in tests if test.passes_on_base]
    if any(len({run[command] for run in (*before, *after, on_new, on_old)}) > 1 for command in stable):
        for _ in range(_FURTHER_RUNS):
            after.append(inputs.run(head))
            before.append(inputs.run(inputs.base))
    results = [_result(test, inputs.files.get(test.path, ""), before, after) for test in tests]
    counted = [result.test.check for result in results if result.state != "not run"]
    unprobed = [file for file in files if not {*file.paths} & {*old.lines, *new.lines} and _may_run(file)]
    users = {file.path: _users(inputs, head, file, before[0], after[0]) for file in unprobed[:_MOST_EMPTIED]}
    reaching = {command for command in counted if on_old[command].probes or on_new[command].probes}.union(
        *users.values()
    )
    unreached = [
        *new.not_run([on_new[command] for command in counted]),
        *old.not_run([on_old[command] for command in counted]),
        *(file.path for file in unprobed if not users.get(file.path, set()).intersection(counted)),
    ]
    idle = {"state": "not run", "message": _IDLE}
    return [
        result.model_copy(update=idle) if result.state == "passed" and result.test.check not in reaching else result
        for result in results
    ], unreached


def _result(
    test: IndependentTest, source: str, before: Sequence[Mapping[str, Output]], after: Sequence[Mapping[str, Output]]
) -> IndependentResult:
    old = before[0][test.check]
    if old.problem:
        return IndependentResult(test=test, state="not run", message=f"{old.problem} on the base")
    if not test.passes_on_base or any(run[test.check] != old for run in before):
        return IndependentResult(test=test, state="not run", message=VARIES)
    new = next((run[test.check] for run in after if run[test.check] != old), None)
    if new is None:
        return IndependentResult(test=test, state="passed", output=clip(old.text, _OUTPUT_CHARS))
    message = first_differences(old.text, new.text)
    whole = f"All of it, before:\n{clip(old.text, _OUTPUT_CHARS)}\nAll of it, after:\n{clip(new.text, _OUTPUT_CHARS)}"
    return IndependentResult(
        test=test,
        state="failed",
        message=message,
        source=clip(f"$ {test.check}\n{source}".strip(), _SOURCE_CHARS),
        output=f"{message}\n{whole}",
    )


def _with_bodies(parsed: Parsed, changed: set[int]) -> set[int]:
    """A changed signature or decorator takes no probe, so its function's first statement stands for it."""
    lines = set(changed)
    for function in walk(parsed.root):
        if function.type in FUNCTIONS and (body := function.child_by_field_name("body")):
            whole = function.parent if function.parent and function.parent.type == "decorated_definition" else function
            statements = (node for node in walk(body) if node.parent and parsed.syntax.takes_probe(node, node.parent))
            if (first := next(statements, None)) and changed.intersection(
                range(lines_of(whole)[0], lines_of(first)[0])
            ):
                lines.add(lines_of(first)[0])
    return lines


def _may_run(file: File) -> bool:
    """Whether the change to the file is more than comments, or than a new or deleted file with nothing in it."""
    if all(side.content is not None and not side.content.strip() for side in file.sides):
        return False
    return bool(file.remarks) or not all(map(file.only_comments, file.hunks))


def _users(
    inputs: InputRunner, head: str, file: File, before: Mapping[str, Output], after: Mapping[str, Output]
) -> set[str]:
    """The commands whose output depends on the file."""
    commit, whole = (head, after) if file.new else (inputs.base, before)
    emptied = inputs.run(commit, lambda probes: {file.path: ""})
    return {command for command, output in emptied.items() if output != whole[command] and output.problem != NOT_BUILT}
