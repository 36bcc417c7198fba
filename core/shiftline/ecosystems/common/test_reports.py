"""Reading each test's result from what a test runner wrote. The product's code wrote it, so it may hold anything."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

State = Literal["passed", "failed", "skipped"]

UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, RecursionError, ElementTree.ParseError)
_STATES: dict[str, State] = {"passed": "passed", "pass": "passed", "ok": "passed", "failed": "failed", "fail": "failed"}
_GO_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
_GO_PACKAGE = re.compile(r"(?:ok  |FAIL)\t(\S+)")
_CARGO_RESULT = re.compile(r"^test (\S+) \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class NamedTest:
    """`file` is its path, or its package or class where the runner gives no path. `message` says why it failed."""

    file: str
    name: str
    state: State
    message: str = ""

    def __str__(self) -> str:
        return f"{self.file}::{self.name}" if self.file else self.name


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


def from_jest(text: str) -> Iterator[NamedTest]:
    """The line's reporter for Vitest writes the same format."""
    for file in json.loads(text)["testResults"]:
        path = str(file["name"])
        for test in file["assertionResults"]:
            message = _without_stack("\n".join(test.get("failureMessages") or []))
            yield NamedTest(path, str(test["fullName"]).strip(), _state(test["status"]), message)
        # A file also fails with no failed test if `beforeAll` fails, which leaves its tests skipped.
        if file["status"] == "failed" and all(_state(test["status"]) != "failed" for test in file["assertionResults"]):
            yield NamedTest(path, "(loading the file)", "failed", _without_stack(file.get("message") or ""))


def from_lines(text: str) -> Iterator[NamedTest]:
    """What the line's reporters for pytest and unittest write."""
    for line in text.splitlines():
        test = json.loads(line)
        yield NamedTest(str(test["file"]), str(test["name"]), _state(test["state"]), str(test["message"]))


def from_output(output: str) -> Iterator[NamedTest]:
    """`go test -v` and `cargo test` name each result as they go."""
    yield from (NamedTest("", name, _state(state)) for name, state in _CARGO_RESULT.findall(output))
    results: list[tuple[str, str]] = []
    said: dict[str, list[str]] = {}
    running = ""
    for line in output.splitlines():
        if found := _GO_RESULT.match(line):
            results.append((found[2], found[1]))
        elif line.startswith("=== "):
            running = line.split()[-1]
        elif found := _GO_PACKAGE.match(line):
            for name, state in results:
                yield NamedTest(found[1], name, _state(state), "\n".join(said.get(name, [])))
            results, said = [], {}
        elif line.startswith("    "):
            said.setdefault(running, []).append(line.strip())


def _state(word: str) -> State:
    return _STATES.get(word.lower(), "skipped")


def _without_stack(message: str) -> str:
    return re.sub(r"(?m)^\s+at .*\n?", "", _COLOURS.sub("", message)).strip()


def function_of(test: NamedTest) -> str:
    """Its name without pytest's parameters or Go's subtest."""
    return test.name.partition("/")[0] if test.name.startswith("Test") else test.name.partition("[")[0] or test.name
