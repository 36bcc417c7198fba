"""Running the tester's inputs on one tree, and reading what each prints."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from shiftline.checks.check_run import PROBES
from shiftline.checks.named_runs import FreshTrees
from shiftline.disk import ensure_room
from shiftline.ecosystems import every
from shiftline.log import ignoring
from shiftline.sandbox.base import Command
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.process import Result
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.clean import CleanTree, clean_tree

# The variable that names a file for an input's results, for one that runs under a test runner or beside a log.
OUTPUT = "SHIFTLINE_OUTPUT"
NOT_BUILT = "the product cannot be built"
_SECONDS = 120
_MOST_BYTES = 1_000_000
_MOST_DIFFERENCES, _LINE_CHARS = 3, 200
# The frames of a stack trace, whose names and lines any refactor moves.
_FRAMES = re.compile(r'(?m)^ +File ".*", line \d+.*\n(    .*\n)*|^\s+(at|from) \S.*:\d+.*\n')
_SUMMARIES = every(lambda ecosystem: ecosystem.suites.summaries.values())
_DURATION = re.compile(r"\b\d+\.\d+ ?(m?s|seconds)\b|\b\d+ ?ms\b|(?<=duration_ms):? [\d.]+")

Contents = Mapping[str, str | bytes]


@dataclass(frozen=True)
class Output:
    """What an input printed, ending with its exit code. `problem` says why that shows nothing about the product."""

    text: str
    problem: str = field(default="", compare=False)
    probes: frozenset[int] = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class InputRunner:
    """The tester's `commands` and `files`. The commands always run in one order, since they share a tree."""

    fresh: FreshTrees
    base: str
    commands: Sequence[str]
    files: Mapping[str, str]

    def run(self, commit: str, edits: Callable[[Path], Contents] = lambda probes: {}) -> dict[str, Output]:
        """Each command's output in a fresh tree. `edits` gives files to replace, from the probes' folder."""
        fresh = self.fresh
        git, trees = fresh.mirror.git, fresh.trees
        with scratch_folder(trees.state) as probes:
            contents = {**edits(trees.sandbox.path_to(PROBES, probes)), **self.files}
            blobs = {path: git.store(content) for path, content in contents.items()}
            trial = fresh.commit_of(git.tree_with(commit, blobs, dict.fromkeys(self.files, "100755")), self.base)
            with clean_tree(trees, trial, fresh.setup, fresh.cancelled, reuse_build=True) as tree:
                return {command: self._output(tree, command, probes) for command in dict.fromkeys(self.commands)}

    def _output(self, tree: CleanTree, command: str, probes: Path) -> Output:
        fresh, trees = self.fresh, self.fresh.trees
        if tree.generated and not tree.generated.result.ok:
            return Output(str(tree.generated.result), NOT_BUILT)
        fresh.raise_if_stopped()
        with scratch_folder(trees.state) as folder:
            (file := folder / "output").touch()
            files = {PROBES: probes, OUTPUT: file}
            asked = Command(
                command, _SECONDS, services=True, output_chars=_MOST_BYTES, files=files, cancelled=fresh.cancelled
            )
            result = trees.sandbox.run(tree, asked)
            written = read_untrusted(file, _MOST_BYTES) if file.is_file() and not file.is_symlink() else b""
        if not result.ok:
            ensure_room(trees.state)
        fresh.raise_if_stopped()
        ran = [probe for probe in probes.iterdir() if probe.name.isdecimal()]
        for probe in ran:
            with ignoring(OSError, doing="remove a probe's file"):
                (probe.rmdir if probe.is_dir() else probe.unlink)()
        text = trees.secrets.redact(written.decode(errors="backslashreplace")) or _without_timings(result.output)
        problem = _problem(result, len(written) or len(result.output.encode()))
        text = _FRAMES.sub("", text).replace(str(trees.sandbox.inside(tree)), ".")
        return Output(f"{text}[{result.ending}]", problem, frozenset(int(probe.name) for probe in ran))


def first_differences(before: str, after: str) -> str:
    """The first lines at which two outputs differ, each as it is before and after."""
    pairs = [pair for pair in zip_longest(before.split("\n"), after.split("\n")) if pair[0] != pair[1]]
    lines = []
    for old, new in pairs[:_MOST_DIFFERENCES]:
        same = next((at for at, (one, other) in enumerate(zip_longest(old or "", new or "")) if one != other), 0)
        is_invisible = old is not None and new is not None and old.split() == new.split()
        for side, line in (("before:", old), ("after: ", new)):
            lines.append(f"{side} {'(no such line)' if line is None else _around(line, same, quoted=is_invisible)}")
    if more := len(pairs[_MOST_DIFFERENCES:]):
        lines.append(f"and {more} more")
    return "\n".join(lines)


def _around(line: str, position: int, *, quoted: bool) -> str:
    """A long line's start, which names the input, and the part around `position`."""
    half = _LINE_CHARS // 2
    if len(line) > _LINE_CHARS and position > _LINE_CHARS * 3 // 4:
        line = f"{line[: half // 2]}…{line[position - half // 2 :]}"
    line = f"{line[:_LINE_CHARS]}…" if line[_LINE_CHARS:] else line
    return repr(line) if quoted else line


def _without_timings(printed: str) -> str:
    """Only a test runner's output loses its durations, since a product may print one as its result."""
    from_a_runner = any(re.search(summary, printed, re.MULTILINE) for summary in _SUMMARIES)
    return _DURATION.sub("…", printed) if from_a_runner else printed


def _problem(result: Result, size: int) -> str:
    if result.code is None or result.exceeded:
        return "it does not finish"
    if size >= _MOST_BYTES:
        return "it prints too much"
    return "it crashes" if result.code in (126, 127) or (result.code and _FRAMES.search(result.output)) else ""
