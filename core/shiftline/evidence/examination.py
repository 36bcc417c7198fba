"""What a reader would otherwise do by hand: try a change's tests without it, and try it without each of its hunks."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from shiftline.boundary.sandbox import Command
from shiftline.boundary.trees import Trees
from shiftline.disk import ensure_room
from shiftline.evidence.change import File, Hunk, read_change
from shiftline.evidence.checks import changed_their_minds, run_checks
from shiftline.evidence.doubts import IDLE_TESTS, doubts_about
from shiftline.evidence.roles import Roles, holds_tests
from shiftline.evidence.weakening import adds_a_test
from shiftline.journal.events import Checked, Examined
from shiftline.journal.evidence import CheckResult, Colour, Mark, Proof
from shiftline.vault.sections import Criterion

# Without a change, a loop may be endless. A command that takes this much longer than it did has noticed.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 20
_SHARE_FOR_TEST_FILES = 1 / 3
_MOST_OUTPUT_CHARS = 2000


@dataclass
class Examination:
    """`checked` is the change's own green run. Every other tree is tried in a fresh checkout of its own."""

    trees: Trees
    base: str
    checked: Checked
    setup: str
    criteria: Sequence[Criterion]
    check: Callable[[], None]
    cancelled: Callable[[], bool]
    _known: dict[tuple[str, str], bool] = field(default_factory=dict)

    @cached_property
    def _files(self) -> list[File]:
        return read_change(self.trees.mirror.git, self.base, self.checked.commit)

    @cached_property
    def _roles(self) -> Roles:
        return Roles(self.trees.mirror, self.base)

    @cached_property
    def _patience(self) -> dict[str, float]:
        return {one.command: one.seconds * _PATIENCE_FACTOR + _PATIENCE_SECONDS for one in self.checked.results}

    def carry_out(self) -> Examined:
        """The proof is always made whole. The budget is for what follows it."""
        commit, changed = self.checked.commit, self._tests(self._files)
        on_base = self._run(self._with(self.base, commit, changed), self.criteria)
        # Added files stay out too: the base's tests must pass as they were.
        altered = self._tests(file for file in self._files if file.old)
        base_tests = self._run(self._with(commit, self.base, changed), []) if altered else []
        started, seconds = time.monotonic(), self.trees.config.evidence.seconds
        tests = self._each_test(changed, on_base, started + seconds * _SHARE_FOR_TEST_FILES)
        marks = self._second_look(self._marks(tests, started + seconds), tests, started + seconds)
        return Examined(
            ticket=self.checked.ticket,
            commit=commit,
            proof=Proof(on_base=on_base, tests=tests, base_tests=base_tests),
            marks=marks,
            flaky=self._once_more(started + seconds),
        )

    def _tests(self, files: Iterable[File]) -> list[str]:
        return [path for file in files for path in file.paths if self._roles.is_test(path)]

    def _each_test(self, changed: list[str], on_base: list[CheckResult], deadline: float) -> dict[str, Colour]:
        """Each file of tests on the base, with the changed fixtures and helpers and none of the other such files."""
        commit, red = self.checked.commit, not all(result.passed for result in on_base if not result.criterion)
        cases = [file.path for file in self._files if file.new and file.path in changed and holds_tests(file.path)]
        if not red or len(cases) == 1:
            return dict.fromkeys(cases, "red" if red else "green")
        support = [path for path in changed if path not in cases]
        checks = [result for result in self.checked.results if not result.criterion]
        return {path: self._colour(self._with(self.base, commit, [*support, path]), checks, deadline) for path in cases}

    def _marks(self, tests: dict[str, Colour], deadline: float) -> list[Mark]:
        doubts, marks = doubts_about(self._files, self._roles, tests), []
        words: dict[Colour, str] = {"red": "noticed", "green": "unnoticed", "untried": "untried"}
        for file in self._files:
            role, undone = self._roles.of(file), None
            for hunk in file.hunks:
                if role == "source" or (role == "generated" and undone is None):
                    whole = Hunk() if role == "generated" else hunk
                    undone = None if file.only_comments(whole) else words[self._without(file, [whole], deadline)]
                said = doubts.get((file.path, hunk.line), [])
                marks.append(
                    Mark.model_validate(
                        {"path": file.path, "line": hunk.line, "role": role, "undone": undone, "doubts": said}
                    )
                )
        return marks

    def _second_look(self, marks: list[Mark], tests: dict[str, Colour], deadline: float) -> list[Mark]:
        """With the time that is left: hunks that only need each other, and new tests beside one that proves."""
        found = {(mark.path, mark.line): mark for mark in marks}
        for file in self._files:
            for hunks in file.accomplices() if self._roles.of(file) == "source" else ():
                places = [(file.path, hunk.line) for hunk in hunks]
                if (
                    any(found[one].undone == "noticed" for one in places)
                    and self._without(file, hunks, deadline) == "green"
                ):
                    found |= {one: found[one].model_copy(update={"undone": "unnoticed"}) for one in places}
            for hunk in self._idle_tests(file, deadline) if tests.get(file.path) == "red" else ():
                mark = found[file.path, hunk.line]
                found[file.path, hunk.line] = mark.model_copy(update={"doubts": [*mark.doubts, IDLE_TESTS]})
        return list(found.values())

    def _idle_tests(self, file: File, deadline: float) -> Iterator[Hunk]:
        """Each hunk of new tests is tried on the base, without the file's other such hunks."""
        git, adding = self.trees.mirror.git, [hunk for hunk in file.hunks if adds_a_test(file, hunk)]
        support = [path for path in self._tests(self._files) if not holds_tests(path)]
        checks = [result for result in self.checked.results if not result.criterion]
        for hunk in adding if adding[1:] else ():
            if time.monotonic() < deadline and (content := file.without(*(one for one in adding if one != hunk))):
                tree = git.tree_with(
                    self._with(self.base, self.checked.commit, support), {file.path: git.store(content)}
                )
                yield from [hunk] * (self._colour(tree, checks, deadline) == "green")

    def _without(self, file: File, hunks: Sequence[Hunk], deadline: float) -> Colour:
        if time.monotonic() >= deadline:
            return "untried"
        git, commit, content = self.trees.mirror.git, self.checked.commit, file.without(*hunks)
        tree = (
            self._with(commit, self.base, file.paths)
            if content is None
            else git.tree_with(commit, {file.path: git.store(content)}, {file.path: file.sides[-1].mode})
        )
        return self._colour(tree, self.checked.results, deadline)

    def _once_more(self, deadline: float) -> list[str]:
        """If there is time left, whether the checks say the same of the change a second time."""
        first = self.checked.results
        if time.monotonic() + sum(result.seconds for result in first) >= deadline:
            return []
        again = run_checks(self.trees, self.checked.commit, self.setup, self.criteria, self.check, self.cancelled)
        return changed_their_minds(first, again)

    def _with(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """The tree of `commit`, with these paths as they are in `source`."""
        mirror = self.trees.mirror
        listing = mirror.listing(source) if paths else {}
        entries = {path: listing[path].split() for path in paths if path in listing}
        blobs = {path: entries[path][2] if path in entries else None for path in paths}
        return mirror.git.tree_with(commit, blobs, {path: entry[0] for path, entry in entries.items()})

    def _commit(self, tree: str) -> str:
        return self.trees.mirror.commit(tree, [self.base], f"{self.checked.ticket}: a trial")

    def _run(self, tree: str, criteria: Sequence[Criterion]) -> list[CheckResult]:
        results = run_checks(
            self.trees, self._commit(tree), self.setup, criteria, self.check, self.cancelled, self._patience
        )
        self._known |= {(tree, result.command): result.passed for result in results}
        return [result.model_copy(update={"output": result.output[-_MOST_OUTPUT_CHARS:]}) for result in results]

    def _colour(self, tree: str, wanted: Sequence[CheckResult], deadline: float) -> Colour:
        """It stops at the first failure. The order is kept, since one check may build what the next one runs."""
        known = [self._known.get((tree, result.command)) for result in wanted]
        if False in known or all(known):
            return "green" if all(known) else "red"
        if time.monotonic() >= deadline:
            return "untried"
        with self.trees.clean(self._commit(tree), self.setup, self.cancelled) as checkout:
            for command in dict.fromkeys(result.command for result in wanted):
                self.check()
                patience, left = self._patience[command], max(deadline - time.monotonic(), 0.01)
                limited = Command(command, min(patience, left), services=True, cancelled=self.cancelled)
                if not (result := self.trees.sandbox.run(checkout, limited)).ok:
                    ensure_room(self.trees.state)
                    return "untried" if result.code is None and left < patience else "red"
        return "green"
