"""Loads the line's reporters into Vitest and Jest, and reads their reports and settings."""

import json
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from shiftline.ecosystems.common.test_reports import NamedTest, Reporting, state_of
from shiftline.text import without_colours

_REPORTERS = Path(__file__).with_name("reporters")
_TEST_SETTINGS = re.compile(r"(.*/)?((vite|vitest|jest)\.config\.\w+|package\.json)")
_SETUP_FILES = re.compile(r"(?:setupFiles\w*|globalSetup|globalTeardown)\W?\s*:\s*(\[[^\]]*|\S+)")


def attach(run: Reporting) -> None:
    for name in ("preload.cjs", "vitest.mjs"):
        shutil.copyfile(_REPORTERS / name, run.folder / name)
    run.add_options("NODE_OPTIONS", f'--require "{run.inside}/preload.cjs"')


def from_jest(text: str) -> Iterator[NamedTest]:
    """Read a report in Jest's JSON format, which the line's reporter for Vitest also writes."""
    for file in json.loads(text)["testResults"]:
        path = str(file["name"])
        for test in file["assertionResults"]:
            message = _without_stack("\n".join(test.get("failureMessages") or []))
            yield NamedTest(path, str(test["fullName"]).strip(), state_of(test["status"]), message)
        # A file also fails with no failed test if `beforeAll` fails, which leaves its tests skipped.
        if file["status"] == "failed" and all(
            state_of(test["status"]) != "failed" for test in file["assertionResults"]
        ):
            yield NamedTest(path, "(loading the file)", "failed", _without_stack(file.get("message") or ""))


def _without_stack(message: str) -> str:
    return re.sub(r"(?m)^\s+at .*\n?", "", without_colours(message)).strip()


def setup_files(paths: Iterable[str], read: Callable[[str], str | None]) -> set[str]:
    """The files that Vitest's or Jest's settings run before the tests."""
    found = set()
    for path in filter(_TEST_SETTINGS.fullmatch, paths):
        for value in _SETUP_FILES.findall(read(path) or ""):
            for name in re.findall(r"""['"](?:<rootDir>/)?([^'"]+)['"]""", value):
                file = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                found |= {file, f"{file}.ts", f"{file}.js"}
    return found
