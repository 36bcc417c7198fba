"""Recognises Python's tests, and loads the line's reporters into pytest and unittest."""

import json
import os
import re
import shlex
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath

from shiftline.ecosystems.common.test_reports import REPORTS, SELECTION, Count, NamedTest, Reporting, state_of
from shiftline.log import ignoring

_REPORTERS = Path(__file__).with_name("reporters")
_JUNIT = "pytest.xml"
_LOOK_SECONDS = 0.05
_NAMED_AS_A_TEST = re.compile(r"tests?[_A-Z\d].*")
_DEFINES_A_TEST = re.compile(r"^[ \t]*(async )?def test", re.MULTILINE)
_DEFINES_ANYTHING = re.compile(r"^(async def|def|class) ", re.MULTILINE)
_USES_A_RUNNER = re.compile(r"^(import|from) (unittest|pytest|django\.test)\b|^class \w+\(.*TestCase", re.MULTILINE)


def is_test(path: str, read: Callable[[], str], is_listed: bool) -> bool:
    """Whether a Python file is a test: by its name or, where that is ambiguous, by its content."""
    file = PurePosixPath(path)
    if not is_listed:
        return bool(re.fullmatch(r"test_.*\.py", file.name) and _DEFINES_A_TEST.search(read()))
    if _NAMED_AS_A_TEST.fullmatch(file.stem) or {"test", "tests"} & set(file.parent.parts):
        return True
    text = read()
    if _DEFINES_A_TEST.search(text) and ("assert" in text or _USES_A_RUNNER.search(text)):
        return True
    return file.stem in ("test", "tests") and bool(_USES_A_RUNNER.search(text) or not _DEFINES_ANYTHING.search(text))


def attach(run: Reporting) -> None:
    for name in ("sitecustomize.py", "shiftline_report.py"):
        shutil.copyfile(_REPORTERS / name, run.folder / name)
    if (run.folder / SELECTION).exists():
        _install_plugin(run.folder)
    run.env["SHIFTLINE_JUNIT"] = shlex.join([f"--junitxml={run.inside}/{_JUNIT}", "-o", "junit_family=xunit1"])
    run.add_options("PYTEST_ADDOPTS", run.env["SHIFTLINE_JUNIT"])
    run.env["PYTHONPATH"] = ":".join(filter(None, [run.inside, run.env.get("PYTHONPATH")]))
    run.script = re.sub(r"(?<![\w'\"])PYTHONPATH=", f"PYTHONPATH=${REPORTS}:", run.script)
    run.while_running.enter_context(_keeping_each_version(run.folder / _JUNIT))


def _install_plugin(folder: Path) -> None:
    """Make the plugin look installed in `folder`. A command that replaces PYTHONPATH then simply runs without it."""
    for name in ("shiftline_tests.py", "shiftline_trace.py"):
        shutil.copyfile(_REPORTERS / name, folder / name)
    metadata = folder / "shiftline_tests-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shiftline-tests\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nshiftline_tests = shiftline_tests\n")


@contextmanager
def _keeping_each_version(report: Path) -> Iterator[None]:
    """Keep renaming `report` while the command runs, since each pytest without the line's plugin overwrites it."""
    ended = threading.Event()

    def move() -> None:
        numbers = count()
        while not ended.wait(_LOOK_SECONDS):
            if os.path.lexists(report):
                with ignoring(OSError, doing="keep a report of pytest"):
                    report.rename(report.with_name(f"{next(numbers)}-{report.name}"))

    thread = threading.Thread(target=move, name="reports", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def from_lines(text: str) -> Iterator[NamedTest]:
    """Read the JSON lines that the line's reporters for pytest and unittest write."""
    for line in text.splitlines():
        test = json.loads(line)
        yield NamedTest(str(test["file"]), str(test["name"]), state_of(test["state"]), str(test["message"]))


def count_dots(output: str) -> Count | None:
    """Count the tests by their marks, which are all that pytest prints when it gets -q twice."""
    lines = re.findall(r"^([.sxXFE]+) +\[ *\d+%\]$", output, re.MULTILINE)
    return Count(sum(mark in ".FE" for mark in "".join(lines))) if lines else None
