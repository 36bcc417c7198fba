"""Finding the merge that a fix mends: the fix's test passes before that merge, and fails after it.

Most tests are for something new, and never passed. So the search first looks at a few likely commits, chosen with git
alone, and ends there unless a test passes on one. Only then does it halve the history.
"""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shiftline.checks.check_run import CheckStep
from shiftline.checks.commands import is_a_build
from shiftline.checks.named_runs import NamedRun
from shiftline.ecosystems.common.test_reports import NamedTest, is_in, is_titled
from shiftline.errors import Interrupted
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.proof.trials import Trials, patience_for
from shiftline.evidence.tests.parsed import parse_tests
from shiftline.evidence.tests.selection import own_selection
from shiftline.journal.events import Merged
from shiftline.journal.evidence import Proof
from shiftline.log import log
from shiftline.repo.change import Change
from shiftline.repo.diff import File, Hunk, read_change
from shiftline.repo.mirror import Mirror
from shiftline.trees.installing import NeedsNetwork
from shiftline.trees.manifests import is_manifest

MOST_COMMITS = 200
# A merge is named only if the test passes this often before it, and fails as often after it.
RUNS = 5
_MOST_SUSPECTS, _MOST_MERGES, _MOST_COMMANDS, _MOST_HUNKS, _MOST_NAMES = 2, 3, 3, 20, 50
_DEFINITION = re.compile(
    r"^\s*(?:(?:export|default|pub(?:\(\w+\))?|async|public|protected|static|final|abstract)\s+)*"
    r"(?:def|function|func|fn|class|struct|enum|interface|trait|module)\s+(?:\([^)]*\)\s*|self\.)?(\w+)"
    r"|^export\s+(?:const|let|var)\s+(\w+)"
    r"|^(\w+)\s*\(\)\s*\{"
    r"|^\s*public\s[^=(]*?(\w+)\s*\("
)

# A command and one of its tests. The test is "" where the command names none, and so stands for all of them.
Subject = tuple[str, str]


@dataclass(frozen=True)
class HeldMerge:
    """A merge whose `change` the base has had since the commit `at`."""

    merged: Merged
    change: Change
    at: str


@dataclass(frozen=True)
class FaultOrigin:
    """Where a fault came from. With a `merged`, its `tests` pass before that and fail after it.

    `outside` is the commit at which they begin to fail, if that is no merge of the line's. `cut_short` says why the
    search did not finish. With none of these, no test was seen to have passed.
    """

    merged: Merged | None = None
    tests: list[str] = field(default_factory=list)
    outside: str = ""
    cut_short: str = ""


class _CutShort(Exception):
    pass


@dataclass
class Tracer:
    """Searches the history of `trials.base`. `merges` are the line's, oldest first."""

    trials: Trials
    proof: Proof
    merges: Sequence[HeldMerge]
    seconds: float

    def trace(self) -> FaultOrigin:
        try:
            return self._search()
        except _CutShort as reason:
            return FaultOrigin(cut_short=str(reason))

    def _search(self) -> FaultOrigin:
        obstacle = None
        for place in dict.fromkeys(self._likely_places()):
            try:
                passing = self._passing_at(place, self._subjects)
            except _CutShort as reason:
                obstacle = obstacle or reason
                continue
            if passing:
                return self._halve(place, passing)
        if obstacle:
            raise obstacle
        return FaultOrigin()

    def _halve(self, good: int, passing: set[Subject]) -> FaultOrigin:
        """Narrow the history down to one commit. The tests pass at the place `good`, and fail on the base."""
        bad = 0
        # Most often, the very next commit is the one.
        place = good - 1
        while place > bad:
            if still := self._passing_at(place, passing):
                good, passing = place, still
            else:
                bad = place
            place = (good + bad) // 2
        suspects = list(self._merges_in(bad))
        for before, held in suspects[:_MOST_MERGES]:
            if tests := self._broken_between(before, held.at, passing):
                return FaultOrigin(held.merged, tests)
        if suspects[_MOST_MERGES:]:
            raise _CutShort(f"{self._history[bad][:7]} brought in {len(suspects)} merges at once")
        if any(held.at == self._history[bad] and not held.merged.base for _, held in suspects):
            raise _CutShort(f"its test gave no steady result on both sides of {self._history[bad][:7]}")
        tests = self._broken_between(self._history[good], self._history[bad], passing)
        return FaultOrigin(tests=tests, outside=self._history[bad]) if tests else FaultOrigin()

    @property
    def _mirror(self) -> Mirror:
        return self.trials.fresh.mirror

    @cached_property
    def _deadline(self) -> float:
        return time.monotonic() + self.seconds

    @cached_property
    def _files(self) -> list[File]:
        return read_change(self._mirror.git, self.trials.base, self.trials.head)

    @cached_property
    def _test_files(self) -> list[File]:
        roles = FileRoles(self._mirror, self.trials.base)
        return [file for file in self._files if any(map(roles.is_test, file.paths))]

    @cached_property
    def _sources(self) -> list[File]:
        roles = FileRoles(self._mirror, self.trials.base)
        return [file for file in self._files if file not in self._test_files and roles.of(file) != "prose"]

    @cached_property
    def _subjects(self) -> set[Subject]:
        commands = [command for command, kind in self.proof.kinds.items() if kind == "test"]
        commands.sort(key=lambda command: not self.proof.failing[command])
        return {(one, name) for one in commands[:_MOST_COMMANDS] for name in self.proof.failing[one] or [""]}

    @cached_property
    def _history(self) -> list[str]:
        """The base's commits, newest first, back to the one before the oldest merge. A place is an index of it."""
        wanted = ("--first-parent", "--parents", f"--max-count={MOST_COMMITS}", "--ignore-missing")
        listed = self._mirror.git("rev-list", *wanted, self.trials.base, f"^{self.merges[0].change.base}")
        rows = [row.split() for row in listed.splitlines()]
        return [*(row[0] for row in rows), *rows[-1][1:2]] if rows else [self.trials.base]

    def _likely_places(self) -> Iterator[int]:
        """Where a test that once passed most likely did, in at most four guesses.

        They are just before the last two commits that touched the fix's lines, just after the first that did, and at
        the start of the history.
        """
        if not (self._subjects and self._history[1:]):
            return
        oldest = len(self._history) - 1
        touching = self._touching()
        if not (touching or any(file.old for file in self._sources)):
            # It only adds files, which the product has never had.
            return
        places = [*(place + 1 for place in touching[:_MOST_SUSPECTS]), *touching[-1:], oldest]
        yield from (place for place in places if 0 < place <= oldest)

    def _touching(self) -> list[int]:
        """The places of the commits that changed the fix's lines, or the files that it adds or deletes."""
        lines, paths = [], []
        for file in self._sources:
            hunks = [hunk for hunk in file.hunks if hunk.old] if file.old and file.new else []
            lines += [f"-L{min(old)},{max(old)}:{file.paths[0]}" for old in map(_old_lines, hunks) if old]
            paths += [] if hunks else [f":(literal){path}" for path in file.paths]
        asked = ("log", "--first-parent", "--no-patch", "--no-show-signature", "--format=%H")
        span = f"{self._history[-1]}..{self._history[0]}"
        found = self._mirror.git.attempt(*asked, *lines[:_MOST_HUNKS], span).out.split() if lines else []
        found += self._mirror.git.attempt(*asked, span, "--", *paths[:_MOST_HUNKS]).out.split() if paths else []
        return [place for place, commit in enumerate(self._history) if commit in found]

    @cached_property
    def _needs(self) -> dict[Subject, set[str]]:
        """For each test, the names that it uses and the change defines. It cannot pass in a tree that lacks one."""
        added = (line for file in self._sources for hunk in file.hunks for line in file.code(hunk, "+"))
        defined = {found[found.lastindex or 0] for line in added if (found := _DEFINITION.match(line[:500]))}
        return {subject: defined & _words_of(subject[1], self._test_files) for subject in self._subjects}

    def _passing_at(self, place: int, subjects: set[Subject]) -> set[Subject]:
        commit = self._history[place]
        names = sorted(set().union(*(self._needs[subject] for subject in subjects)))[:_MOST_NAMES]
        if names:
            patterns = (part for name in names for part in ("-e", name))
            found = self._mirror.git.attempt("grep", "-IhowF", "--no-color", *patterns, commit).out.split()
            subjects = {subject for subject in subjects if self._needs[subject].isdisjoint(set(names) - set(found))}
        if not subjects:
            return set()
        runs = self._run(self._with_tests(self._with_todays_packages(commit)), subjects, f"at {commit[:7]}")
        return {subject for subject in subjects if _passes(runs[subject[0]][0], subject[1])}

    def _merges_in(self, place: int) -> Iterator[tuple[str, HeldMerge]]:
        """The merges that the commit at `place` may be part of, each with what the base was without it."""
        brought = self._mirror.git("rev-list", self._history[place], f"^{self._history[place + 1]}").split()
        for held in reversed(self.merges):
            if held.at not in brought and not self._is_spread_over(held, place):
                continue
            if held.at == held.change.head:
                yield held.change.base, held
                continue
            tree, conflicts = self._mirror.undone(held.at, held.change.base, held.change.head)
            if not conflicts:
                yield tree, held

    def _is_spread_over(self, held: HeldMerge, place: int) -> bool:
        """Whether a later merge may include this commit. A rebased change is several, and is recorded at the last."""
        mirror, change = self._mirror, held.change
        commit, parent = self._history[place : place + 2]
        if not (held.merged.base and held.at in self._history[:place] and mirror.git.is_ancestor(change.base, parent)):
            return False
        own = {file.path for file in mirror.changes(change.base, change.head)}
        return own.issuperset(file.path for file in mirror.changes(parent, commit))

    def _broken_between(self, before: str, after: str, subjects: set[Subject]) -> list[str]:
        """The tests that pass every time on `before`, and fail every time on `after`."""
        where = f"around {after[:7]}"
        before, after = map(self._with_todays_packages, (before, after))
        earlier = self._run(self._with_tests(before), subjects, where, RUNS)
        subjects = {(one, name) for one, name in subjects if all(_passes(run, name) for run in earlier[one])}
        if not subjects:
            return []
        later = self._run(self._with_tests(after), subjects, where, RUNS)
        subjects = {
            (one, name) for one, name in subjects if all(_fails(run, name, earlier[one][0]) for run in later[one])
        }
        checks = {check.command for check in self.trials.checks}
        if suites := subjects & {(one, "") for one in checks}:
            # A whole suite may fail for another reason. It must pass without the fix's tests.
            plain = self._run(after, suites, where)
            subjects -= {(one, name) for one, name in suites if not plain[one][0].ok}
        return sorted({name or f"`{one}`" for one, name in subjects}, key=lambda name: (name[0] == "`", name))

    def _with_tests(self, tree: str) -> str:
        git = self._mirror.git
        paths = [path for file in self._test_files for path in file.paths]
        return git.tree_with(tree, *git.files_as_in(self.trials.head, paths))

    def _with_todays_packages(self, tree: str) -> str:
        """Older packages cannot be fetched offline. A tree keeps its own only if the fix is about packages too."""
        git, product = self._mirror.git, self.trials.fresh.config.product
        if any(is_manifest(product, file.path) for file in self._sources):
            return tree
        paths = [file.path for file in self._mirror.changes(tree, self.trials.base) if is_manifest(product, file.path)]
        return git.tree_with(tree, *git.files_as_in(self.trials.base, paths)) if paths else tree

    def _run(self, tree: str, subjects: set[Subject], where: str, times: int = 1) -> dict[str, list[NamedRun]]:
        """Each command's runs in `tree`. Set-up is today's, and is only ever repeated offline and without secrets."""
        commands, fresh = {command for command, _ in subjects}, self.trials.fresh
        named = {command for command, name in subjects if name}
        steps = {
            result.command: CheckStep(
                command=result.command,
                seconds=patience_for(result),
                named=result.command in named,
                selection=(own_selection(self._test_files) or None)
                if result.command in named and not result.criterion
                else None,
            )
            for result in self.trials.green
            if result.command in commands or (not result.criterion and is_a_build(result.name))
        }
        repeated = [step for step in steps.values() if step.command in commands] * (times - 1)
        out_of_time = _CutShort(f"its {self.seconds:g} seconds ran out")
        if time.monotonic() >= self._deadline:
            raise out_of_time
        timed = replace(fresh, cancelled=lambda: fresh.cancelled() or time.monotonic() > self._deadline)
        try:
            outcome = replace(self.trials, fresh=timed).run(tree, [*steps.values(), *repeated], reuse=times == 1)
        except NeedsNetwork as error:
            log.info("an old commit was not tried: %s", error)
            raise _CutShort(f"set-up cannot be repeated offline {where}") from None
        except Interrupted:
            if fresh.cancelled() or time.monotonic() <= self._deadline:
                raise
            raise out_of_time from None
        if time.monotonic() > self._deadline:
            raise out_of_time
        if outcome.generation_failed:
            raise _CutShort(f"`{outcome.runs[0].command}` fails {where}")
        return {command: [run for run in outcome.runs if run.command == command] for command in commands}


def _old_lines(hunk: Hunk) -> list[int]:
    """The numbers of the lines that a hunk replaces, or of those between which it adds."""
    around = (number for row in hunk.rows if row.sign == "+" for number in (row.old - 1, row.old))
    return [row.old for row in hunk.rows if row.sign == "-"] or [number for number in around if number - 1 in hunk.old]


def _words_of(name: str, test_files: Sequence[File]) -> set[str]:
    """The words in the code of the test with this name, or without a name in all that the change adds to tests."""
    if not name:
        lines = [line for file in test_files for hunk in file.hunks for line in file.code(hunk, "+")]
        return set(re.findall(r"\w+", "\n".join(lines)))
    path, _, title = name.rpartition("::")
    test = NamedTest(path, title, "failed")
    sides = [file.new for file in test_files if file.new]
    for side in [side for side in sides if is_in(test, side.path)] or sides:
        parsed = parse_tests(side.path, side.content)
        for own in parsed.tests if parsed else ():
            if is_titled(test, own.title):
                return set(re.findall(r"\w+", "\n".join(side.code[own.lines.start - 1 : own.lines.stop - 1])))
    return set()


def _passes(run: NamedRun, name: str) -> bool:
    return run.states.get(name) == "passed" if name else run.ok


def _fails(run: NamedRun, name: str, passing: NamedRun) -> bool:
    """Whether the test ran and failed, or its file no longer loads. A run that was killed shows neither."""
    if run.ok or run.result.code is None or run.result.exceeded:
        return False
    if not name or name in run.states:
        return not name or run.states[name] == "failed"
    file = next(test.file for test in passing.tests or () if str(test) == name)
    return any(
        test.file == file and test.state == "failed" and str(test) not in passing.states for test in run.tests or ()
    )
