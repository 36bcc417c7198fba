"""Running the tester's tests on a commit, and reading what each one showed."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from shiftline.checks.named_runs import FreshTrees, NamedRun
from shiftline.ecosystems.common.test_reports import NamedTest, is_in, is_titled
from shiftline.evidence.tests.parsed import ParsedTest, parse_tests
from shiftline.journal.evidence import IndependentResult, IndependentTest
from shiftline.sandbox.process import clip
from shiftline.trees.installing import NeedsNetwork

_MESSAGE_CHARS, _SOURCE_CHARS, _OUTPUT_CHARS = 800, 4000, 3000
_MOST_NAMES = 20


def run_tests(
    fresh: FreshTrees,
    commit: str,
    base: str,
    files: Mapping[str, str],
    tests: Sequence[IndependentTest],
    *,
    repeat_failures: bool = True,
) -> list[IndependentResult]:
    """Run the tester's tests on `commit`. Its `files` replace any at the same paths, so nobody else can edit them."""
    git = fresh.mirror.git
    tree = git.tree_with(
        commit, {path: git.store(text) for path, text in files.items()}, dict.fromkeys(files, "100755")
    )
    runs: dict[str, NamedRun] = {}
    flaky = set()
    try:
        with fresh.open(tree, base) as runner:
            for command in dict.fromkeys(test.check for test in tests):
                runs[command] = run = runner.run(command)
                if repeat_failures and not run.ok and run.result.code is not None and runner.run(command).ok:
                    flaky.add(command)
    except NeedsNetwork as error:
        return [IndependentResult(test=test, state="not run", message=str(error)) for test in tests]
    return [
        IndependentResult(test=test, state="flaky")
        if test.check in flaky
        else _result(test, runs[test.check], files[test.path])
        for test in tests
    ]


def without_other_tests(path: str, text: str, failed: Sequence[str]) -> str:
    """The test file with only the `failed` tests and the shared code. The developer is not shown passing tests."""
    others = [
        test
        for test in _tests_in(path, text)
        if not any(is_titled(NamedTest("", name, "failed"), test.title) for name in failed)
    ]
    hidden = {line for test in others for line in test.lines} if failed else set()
    return "\n".join(row for number, row in enumerate(text.split("\n"), 1) if number not in hidden).strip()


def _result(test: IndependentTest, run: NamedRun, text: str) -> IndependentResult:
    parsed = _tests_in(test.path, text)
    own = [named for named in run.tests or () if _belongs(named, test.path, parsed)]
    if run.ok:
        passed = [named.name for named in own if named.state == "passed"]
        # Where the runner names no test, the file is the test, provided that the command names it.
        ran = bool(passed) if run.tests is not None else PurePosixPath(test.path).stem in test.check
        return IndependentResult(test=test, state="passed" if ran else "not run", names=passed[:_MOST_NAMES])
    failed = [named for named in own if named.state == "failed"]
    message = next((named.message for named in failed if named.message), "") or str(run.result)[-_MESSAGE_CHARS:]
    first = next((found for named in failed for found in parsed if is_titled(named, found.title)), None)
    rows = text.split("\n")
    source = "\n".join(rows[first.lines[0] - 1 : first.lines[-1]]) if first else text
    return IndependentResult(
        test=test,
        state="failed",
        names=[named.name for named in failed][:_MOST_NAMES],
        message=clip(message.strip(), _MESSAGE_CHARS),
        source=clip(source.strip("\n"), _SOURCE_CHARS),
        output=clip(str(run.result), _OUTPUT_CHARS),
    )


def _tests_in(path: str, text: str) -> list[ParsedTest]:
    parsed = parse_tests(path, text.encode())
    return parsed.tests if parsed else []


def _belongs(named: NamedTest, path: str, parsed: Sequence[ParsedTest]) -> bool:
    """Whether a result comes from the file `path`. Some runners report a package, a class or nothing as the file."""
    if is_in(named, path):
        return True
    if PurePosixPath(named.file).suffix == PurePosixPath(path).suffix:
        return False
    return any(is_titled(named, test.title) for test in parsed) if parsed else True
