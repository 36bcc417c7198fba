"""A run of tests and its results. The product's code writes the reports, so they may hold anything."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from shiftline.amounts import count

# The variable that names a run's folder, and the files in it that say which tests to run and which files to trace.
REPORTS, SELECTION, WATCHED = "SHIFTLINE_REPORTS", "selection.txt", "watched.txt"
State = Literal["passed", "failed", "skipped"]

UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, RecursionError, ElementTree.ParseError)
_STATES: dict[str, State] = {"passed": "passed", "pass": "passed", "ok": "passed", "failed": "failed", "fail": "failed"}


@dataclass(frozen=True)
class NamedTest:
    """`file` is its path, or its package or class where the runner gives no path. `message` says why it failed."""

    file: str
    name: str
    state: State
    message: str = ""

    def __str__(self) -> str:
        return f"{self.file}::{self.name}" if self.file else self.name


@dataclass(frozen=True)
class Count:
    """How many tests ran, or in how many packages if the runner says no more."""

    number: int
    in_packages: bool = False

    def __str__(self) -> str:
        if self.in_packages:
            return f"the tests of {count(self.number, 'package')} ran"
        return f"{count(self.number, 'test')} ran"


@dataclass
class Reporting:
    """A command that is about to run. An ecosystem may change `script` and `env`, and put files in `folder`.

    The command sees that folder as `inside`, and leaves its reports there. `selected` has the files that the run is
    narrowed to, each with the names of its selected tests, or with none to select them all.
    """

    script: str
    env: dict[str, str]
    folder: Path
    inside: str
    selected: Mapping[str, list[str]]
    while_running: ExitStack = field(default_factory=ExitStack)

    def add_options(self, variable: str, options: str) -> None:
        self.env[variable] = f"{self.env.get(variable, '')} {options}".strip()


def from_junit(text: str) -> Iterator[NamedTest]:
    root = ElementTree.fromstring(text)
    # Mocha gives the file on the suite. RSpec starts it with `./`.
    suite_files = {case: suite.get("file", "") for suite in root.iter("testsuite") for case in suite}
    for case in root.iter("testcase"):
        file, group, name = (case.get(key, "") for key in ("file", "classname", "name"))
        inner_class = group.rpartition(".")[2]
        if file and inner_class[:1].isupper():
            name = f"{inner_class}.{name}"
        file = (file or suite_files.get(case, "")).removeprefix("./")
        faults = [*case.findall("failure"), *case.findall("error")]
        if faults:
            # A file that cannot be imported has its cause in the text, and only "collection failure" as its message.
            message = (
                faults[0].get("message", "") if group else "\n".join(re.findall(r"(?m)^E .*", faults[0].text or ""))
            )
            yield NamedTest(file or group, name, "failed", message or faults[0].text or "")
        else:
            yield NamedTest(file or group, name, "passed" if case.find("skipped") is None else "skipped")


def state_of(word: str) -> State:
    return _STATES.get(word.lower(), "skipped")


def function_of(test: NamedTest) -> str:
    """Its name without pytest's parameters or Go's subtest."""
    return test.name.partition("/")[0] if test.name.startswith("Test") else test.name.partition("[")[0] or test.name


def is_in(test: NamedTest, path: str) -> bool:
    """Whether `test` is in the file `path`. A runner that starts in a subfolder reports paths relative to that."""
    return bool(test.file) and f"/{path}".endswith(f"/{test.file}")


def is_titled(test: NamedTest, title: str) -> bool:
    """Whether a result belongs to the test with this title in the source. A table of cases fills in the title."""
    name = function_of(test)
    stem = title.split("%")[0].split("$")[0]
    # A method of a Go suite is reported below the function that runs the suite.
    is_method = title.startswith("Test") and title in test.name.split("/")
    return (
        is_method or name == title or name.endswith((f".{title}", f" {title}")) or (stem != title and stem in test.name)
    )
