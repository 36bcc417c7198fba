"""Running commands in a fresh tree so that each test's result is known by name. No manifest is changed for this."""

import json
import os
import re
import shlex
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from shiftline.checks.selection import Selection
from shiftline.checks.trace import Trace, read_trace
from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.ecosystems import ECOSYSTEMS, every
from shiftline.ecosystems.common.test_reports import (
    REPORTS,
    SELECTION,
    UNREADABLE,
    WATCHED,
    NamedTest,
    Reporting,
    from_junit,
)
from shiftline.journal.evidence import CheckResult
from shiftline.log import ignoring
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Command
from shiftline.sandbox.files import FileRefused, Files, read_untrusted
from shiftline.sandbox.process import Result, clip
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.clean import CleanTree, clean_tree
from shiftline.trees.making import Trees
from shiftline.trees.reads import ReadWatch

R = TypeVar("R")

_SUITES = [ecosystem.suites for ecosystem in ECOSYSTEMS]
_READERS = {".xml": from_junit, **dict(every(lambda ecosystem: ecosystem.suites.readers.items()))}
_MAX_REPORT_BYTES = 50_000_000
_MAX_REPORTS = 2000
_MOST_AT_ONCE = 4
_READ_CHARS = 5_000_000
_PASSED_CHARS, _FAILED_CHARS = 600, 2000


@dataclass(frozen=True)
class NamedRun:
    """`tests` is None where no test runner reported anything. It is `narrowed` if a runner applied the selection.

    It has a `trace` if files were watched.
    """

    command: str
    result: Result
    tests: list[NamedTest] | None = None
    narrowed: bool = False
    trace: Trace | None = None

    @property
    def ok(self) -> bool:
        return self.result.ok

    @cached_property
    def states(self) -> dict[str, str]:
        """Each test's state. If a test has several results, as when a runner starts twice, a failure wins."""
        ranked = sorted(self.tests or (), key=lambda test: ("skipped", "passed", "failed").index(test.state))
        return {str(test): test.state for test in ranked}

    def named(self, state: str) -> set[str]:
        return {name for name, own in self.states.items() if own == state}

    def as_check(self, name: str = "", *, criterion: bool = False, whole: bool = False) -> CheckResult:
        """This run as a `CheckResult`. With `whole`, a failure keeps all of its output, for the developer to read."""
        kept = _PASSED_CHARS if self.ok else None if whole else _FAILED_CHARS
        return CheckResult(
            name=name or self.command,
            command=self.command,
            criterion=criterion,
            passed=self.ok,
            seconds=round(self.result.seconds, 2),
            output=clip(str(self.result), kept) if kept else str(self.result),
        )


@dataclass(frozen=True)
class FreshTrees:
    """Trees for one ticket. `raise_if_stopped` is called before each command, and raises to stop the work."""

    trees: Trees
    setup: str
    raise_if_stopped: Callable[[], None]
    cancelled: Callable[[], bool]

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def mirror(self) -> Mirror:
        return self.trees.mirror

    def commit_of(self, tree: str, base: str) -> str:
        """`tree` as one commit on `base`, with a neutral message."""
        return base if tree == base else self.mirror.commit(f"{tree}^{{tree}}", [base], "A trial")

    @contextmanager
    def meanwhile(self, task: Callable[["FreshTrees"], R], *, at_once: bool) -> Iterator[Callable[[], R]]:
        """Start a task beside the block, which ends it on leaving. Gives a way to wait for its result.

        Unless the two may run `at_once`, the task runs when its result is asked for.
        """
        if not at_once:
            yield lambda: task(self)
            return
        abandoned = threading.Event()
        fresh = replace(self, cancelled=lambda: self.cancelled() or abandoned.is_set())
        with ThreadPoolExecutor(1, thread_name_prefix="trial") as pool:
            try:
                yield pool.submit(copy_context().run, task, fresh).result
            finally:
                abandoned.set()

    @property
    def width(self) -> int:
        """How many trees are in use at once here. Without bubblewrap the default is one, as they would share ports."""
        if chosen := self.config.evidence.parallel:
            return chosen
        cores = os.cpu_count() or 1
        # The other tickets spend at least half of their time waiting for a model.
        share = max(2 * cores // self.config.clock.parallel, 1)
        return min(share, cores, _MOST_AT_ONCE) if self.trees.sandbox.has_own_ports else 1

    @contextmanager
    def open(self, tree: str, base: str) -> Iterator["Runner"]:
        commit = self.commit_of(tree, base)
        with clean_tree(self.trees, commit, self.setup, self.cancelled, reuse_build=True) as checkout:
            yield Runner(self, checkout)


@dataclass(frozen=True)
class Runner:
    """Runs commands in one tree. They share `files`. Each named run traces the `watched` files."""

    fresh: FreshTrees
    tree: CleanTree
    files: Mapping[str, Path] = field(default_factory=dict)
    watched: Sequence[str] = ()

    def run(
        self, command: str, seconds: float | None = None, selection: Selection | None = None, *, named: bool = True
    ) -> NamedRun:
        """If the tree's generated code could not be built, every command fails with that result.

        Unless it is `named`, the command runs without the line's reporters.
        """
        generated = self.tree.generated
        if generated and (command == generated.command or not generated.result.ok):
            return NamedRun(command, generated.result)
        self.fresh.raise_if_stopped()
        if not named:
            return NamedRun(command, self._run(Command(command, seconds)))
        with scratch_folder(self.fresh.trees.state) as folder:
            run = self._with_reporters(command, folder, selection)
            opening = ReadWatch(self.tree.repo, self.watched)
            with run.while_running:
                if self.watched:
                    run.while_running.enter_context(opening.watching())
                result = self._run(self._command(run, seconds))
            tests = self._tests(folder, result.output)
            narrowed = (folder / "narrowed").exists() or any(own.was_narrowed(run, result.output) for own in _SUITES)
            trace = self._trace(folder, opening.opened) if self.watched else None
        output = clip(result.output, self.fresh.config.boundary.output_chars)
        return NamedRun(command, replace(result, output=output), tests, narrowed, trace)

    def read(self, pattern: str) -> list[str]:
        """The texts of the tree's files that match a glob."""
        files = Files(self.tree.repo, self.tree.repo)
        texts = []
        for path in sorted(self.tree.repo.glob(pattern))[:_MAX_REPORTS]:
            with ignoring(FileRefused, OSError, doing=f"read the report {path.name}"):
                texts.append(_text_of(files.locate(str(path))))
        return texts

    def _run(self, command: Command) -> Result:
        trees = self.fresh.trees
        result = trees.sandbox.run(self.tree, replace(command, services=True, cancelled=self.fresh.cancelled))
        if not result.ok:
            ensure_room(trees.state)
        return result

    def _with_reporters(self, command: str, folder: Path, selection: Selection | None) -> Reporting:
        if selection or self.watched:
            (folder / SELECTION).write_text(selection.model_dump_json() if selection else "null")
        if self.watched:
            (folder / WATCHED).write_text(json.dumps([f"{self._root}{path}" for path in self.watched]))
        inside = str(self.fresh.trees.sandbox.path_to(REPORTS, folder))
        run = Reporting(
            command, dict(self.fresh.config.product.env), folder, inside, selection.files if selection else {}
        )
        for suites in _SUITES:
            suites.attach(run)
        return run

    def _command(self, run: Reporting, seconds: float | None) -> Command:
        pattern = self.fresh.config.evidence.test_report
        script = f"{removing(pattern)}\n{run.script}" if pattern else run.script
        return Command(
            script, seconds, output_chars=_READ_CHARS, env=run.env, files={REPORTS: run.folder, **self.files}
        )

    def _tests(self, folder: Path, output: str) -> list[NamedTest] | None:
        printed = [found for suites in _SUITES if (found := suites.read_output(output)) is not None]
        tests = [test for found in printed for test in found]
        reported = bool(printed)
        for path in sorted(folder.iterdir())[:_MAX_REPORTS]:
            if path.suffix in _READERS and not path.is_symlink():
                with ignoring(OSError, *UNREADABLE, doing=f"read the report {path.name}"):
                    tests += _READERS[path.suffix](self.fresh.trees.secrets.redact(_text_of(path)))
                    reported = True
        # The product's own report may be of another runner, or may repeat these results in other words.
        known = {test.name.rpartition(".")[2] for test in tests}
        for text in self.read(pattern) if (pattern := self.fresh.config.evidence.test_report) else ():
            with ignoring(*UNREADABLE, doing="understand a test report"):
                own = list(from_junit(self.fresh.trees.secrets.redact(text)))
                repeats = any(test.name.rpartition(".")[2].replace(" > ", " ") in known for test in own)
                tests += [] if repeats else own
                reported = True
        return [replace(test, file=test.file.removeprefix(self._root)) for test in tests] if reported else None

    def _trace(self, folder: Path, opened: Collection[str] | None) -> Trace:
        """It is empty if a log cannot be read, since part of a trace would leave out tests that matter."""
        built_from, migrated_from = self.tree.built_from, self.tree.migrated_from
        built = [path for path in self.watched if built_from is None or path in built_from]
        is_known = opened is not None and migrated_from is not None
        read = {*built, *(opened or ()), *(migrated_from or ())}
        unread = [path for path in self.watched if is_known and path not in read]
        with ignoring(OSError, *UNREADABLE, doing="read the trace of a run"):
            logs = (_text_of(path) for path in sorted(folder.glob("trace-*.log")))
            return read_trace(logs, self._root, unread, built)
        return Trace()

    @property
    def _root(self) -> str:
        return f"{self.fresh.trees.sandbox.inside(self.tree)}/"


def removing(pattern: str) -> str:
    """A command that removes earlier reports, so that one which the change committed is never read."""
    parts = re.split(r"([*?]|\[!?[\w.-]+\])", pattern)
    glob = "".join(part if number % 2 or not part else shlex.quote(part) for number, part in enumerate(parts))
    return f"(shopt -s globstar dotglob; rm -f -- {glob})"


def _text_of(path: Path) -> str:
    return read_untrusted(path, _MAX_REPORT_BYTES).decode(errors="replace")
