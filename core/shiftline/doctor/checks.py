"""Tries the sandbox, set-up and each check on the base."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from shiftline.checks.counting import count_tests
from shiftline.disk import ensure_room
from shiftline.doctor import progress
from shiftline.doctor.data import judge_data, judge_failed_data, unused_servers
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.doctor.remedies import FailedCommand, explained
from shiftline.ecosystems import every
from shiftline.ecosystems.common.test_reports import Count
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.process import Result
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.services import USED
from shiftline.trees.clean import clean_tree
from shiftline.trees.data import DataFailed
from shiftline.trees.file_states import changes_are_visible
from shiftline.trees.generation import Generated
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees

# A run may print several summaries, and all of them are needed for the count.
_OUTPUT_CHARS = 2_000_000


def try_sandbox(trees: Trees) -> Iterator[Diagnosis]:
    sandbox = trees.sandbox
    if sandbox.name == "none":
        yield Diagnosis("sandbox", "warning", "none: agents' commands run with your rights")
    else:
        yield Diagnosis("sandbox", "ok", sandbox.name)


def try_checks(trees: Trees, only: Collection[str] | None = None) -> Iterator[Diagnosis]:
    """Try set-up, and then every check or `only` those of these names."""
    config = trees.config
    base = trees.mirror.fetch_base()
    setup = config.product.setup
    paths = list(trees.mirror.listing(base))
    if setup:
        progress.starting(f"set-up: {setup}")
    elif generate := config.product.generate:
        progress.starting(f"generate: {generate}")
    try:
        with clean_tree(trees, base, base) as tree:
            yield Diagnosis("set-up", "ok", setup or "none is configured")
            if setup:
                yield _how_trees_are_made(trees.sandbox)
            run = _BaseRun(trees.sandbox, tree, paths)
            if config.product.generate and tree.generated:
                yield run.judge_generation(tree.generated)
                if not tree.generated.result.ok:
                    return
            for found in judge_data(trees.sandbox, tree):
                yield found
                if found.state == "failed":
                    return
            for name, command in config.checks.items():
                if only is None or name in only:
                    yield from run.check(name, command)
                else:
                    run.left_out.append(name)
            if run.all_passed and not run.left_out:
                yield from unused_servers(config, run.used)
    except DataFailed as error:
        yield Diagnosis("set-up", "ok", setup or "none is configured")
        yield from judge_failed_data(config, error, paths)
    except SetupFailed as error:
        failure = FailedCommand(config, setup, error.detail, paths, is_setup=True, timed_out="timed out" in str(error))
        yield Diagnosis("set-up", "failed", f"{error} The command is product.setup.", explained(failure))


def _how_trees_are_made(sandbox: Sandbox) -> Diagnosis:
    if not sandbox.has_fixed_path:
        return Diagnosis("trees", "ok", "set-up runs again in each, since only bubblewrap can use a snapshot")
    if changes_are_visible(sandbox.state / "snapshots"):
        return Diagnosis("trees", "ok", "copies of the set-up snapshot are restored and reused")
    text = f"each is a new copy of the set-up snapshot, since the file system of {sandbox.state} hides some writes"
    return Diagnosis("trees", "ok", text)


@dataclass
class _BaseRun:
    """Runs the checks one after another in one tree, as the line does. `used` are the servers they connected to."""

    sandbox: Sandbox
    tree: Tree
    paths: list[str]
    left_out: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)
    all_passed: bool = True

    def judge_generation(self, generated: Generated) -> Diagnosis:
        command = generated.command
        result = generated.result
        if result.ok:
            return Diagnosis("generate", "ok", f"`{command}` works offline")
        failure = FailedCommand(self.sandbox.config, command, str(result), self.paths, timed_out=result.code is None)
        text = f"`{command}` fails on the base, so no check could run. The command is product.generate."
        return Diagnosis("generate", "failed", text, explained(failure))

    def check(self, name: str, command: str) -> Iterator[Diagnosis]:
        title = f"check {name}"
        progress.starting(f"{title}: {command}")
        before = self._changed_files()
        result = self._run(command)
        count = self._count(command, result)
        rewritten = sorted(self._changed_files() - before)
        # Some runners exit with an error when they find no test.
        if count and count.number == 0 and (result.ok or re.search("(?i)no tests? (ran|files|found)", result.output)):
            advice = "Point the command under [checks] at the product's tests, or commit a first test."
            text = f"`{command}` ran no tests, so it proves nothing."
            yield Diagnosis(title, "failed", text, "\n".join([advice, *self._how_to_drop(name)]), tests=0)
        elif result.ok:
            yield _passed(title, result, count)
        else:
            ensure_room(self.sandbox.state)
            failure = FailedCommand(
                self.sandbox.config, command, str(result), self.paths, timed_out=result.code is None
            )
            text = f"`{command}` fails on the base, so no change could pass. Fix the product or the check."
            alone = [f"It ran without the checks that come before it: {', '.join(self.left_out)}."]
            detail = "\n".join([explained(failure), *(alone if self.left_out else []), *self._how_to_drop(name)])
            yield Diagnosis(title, "failed", text, detail, count.number if count and not count.in_packages else None)
        if rewritten:
            text = f"it rewrites committed files, which later checks then see: {', '.join(rewritten[:5])}"
            yield Diagnosis(title, "warning", text, "Use a form of the command that only reads.")

    def _run(self, script: str) -> Result:
        with scratch_folder(self.sandbox.state) as folder:
            (folder / "used").touch()
            command = Command(script, services=True, output_chars=_OUTPUT_CHARS, files={USED: folder / "used"})
            result = self.sandbox.run(self.tree, command)
            self.used.update(read_untrusted(folder / "used", _OUTPUT_CHARS).decode(errors="replace").split())
        self.all_passed = self.all_passed and result.ok
        return result

    def _count(self, command: str, result: Result) -> Count | None:
        """Count the tests that a check ran. For a runner that prints no summary, its reports are read."""
        printers = every(lambda ecosystem: ecosystem.suites.print_summaries.items()) if result.ok else ()
        scripts = [script for pattern, script in printers if re.search(pattern, command)]
        printed = [self.sandbox.run(self.tree, Command(script)).output for script in scripts]
        return count_tests("".join([result.output, *printed]))

    def _changed_files(self) -> set[str]:
        result = self.sandbox.run(self.tree, Command("git diff --name-only -z 2>/dev/null"))
        return set(filter(None, result.output.split("\0")))

    def _how_to_drop(self, name: str) -> list[str]:
        """Advice on dropping a check, unless it is the only check or the only one that runs tests."""
        others = [other for other in self.sandbox.config.checks if other != name]
        if not others or ("test" in name and not any("test" in other for other in others)):
            return []
        return [f"To work without this check, run: shiftline doctor --drop-check {shlex.quote(name)}"]


def _passed(title: str, result: Result, count: Count | None) -> Diagnosis:
    text = f"passes on the base in {result.seconds:.1f} s"
    if count:
        return Diagnosis(title, "ok", f"{text}; {count}", tests=None if count.in_packages else count.number)
    return Diagnosis(title, "ok", f"{text}; its output does not say how many tests ran" if "test" in title else text)
