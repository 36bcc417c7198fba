"""Reads how many tests ran from a test runner's output. Skipped tests do not count."""

import re
from dataclasses import dataclass

# For each runner's summary: the group `ran`, less the group `skipped`. A run may print several, which are added up.
_SUMMARIES = {
    "pytest": r"^[= ]*(?:\d+ \w+, )*(?P<ran>\d+) passed\b.* in [\d.]+ ?s",
    "unittest": r"^Ran (?P<ran>\d+) tests? in .*(?:\s+OK \(.*?skipped=(?P<skipped>\d+))?",
    "vitest and jest": r"\bTests:? +(?:\d+ [\w ]+?(?:,| \|) )*(?P<ran>\d+) passed",
    "mocha": r"\b(?P<ran>\d+) passing\b",
    "ava": r"\b(?P<ran>\d+) tests? passed",
    "node and tap": r"(?:#|\u2139) pass +(?P<ran>\d+)$",
    "bun": r"^ *(?P<ran>\d+) pass$",
    "uvu": r"^ +Passed: +(?P<ran>\d+)$",
    "cargo": r"^test result: \w+\. (?P<ran>\d+) passed",
    "maven": r"Tests run: (?P<ran>\d+), Failures: \d+, Errors: \d+, Skipped: (?P<skipped>\d+)$",
    "junit reports": r'<testsuite [^>]*?\btests="(?P<ran>\d+)"(?:[^>]*?\bskipped="(?P<skipped>\d+)")?',
    "rspec and jasmine": r"^(?P<ran>\d+) (?:examples?|specs?), \d+ failures?(?:, (?P<skipped>\d+) pending)?",
    "minitest": r"^(?P<ran>\d+) (?:runs|tests), \d+ assertions(?:.*?(?P<skipped>\d+) skips)?",
    "phpunit": r"^(?:OK \(|Tests: )(?P<ran>\d+)(?: tests?,|, Assertions)(?:.*Skipped: (?P<skipped>\d+))?",
}
_NONE_RAN = re.compile(
    r"^[= ]*(no tests ran|(\d+ (skipped|deselected|warnings?),? )+)\s*in [\d.]+ ?s|No test files found|No tests found"
    r"|\bTests:? +\d+ (skipped|todo)|No tests to run|Tests are skipped|No tests executed|:test NO-SOURCE"
    r"|\[no test files\]|\[no tests to run\]|^Found 0 test|no test specified",
    re.MULTILINE,
)
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\r")


@dataclass(frozen=True)
class Count:
    """Go prints a line for each package and not for each test, so `in_packages` counts those."""

    number: int
    in_packages: bool = False

    def __str__(self) -> str:
        if self.in_packages:
            return f"the tests of {self.number} {'package' if self.number == 1 else 'packages'} ran"
        return f"{self.number} {'test' if self.number == 1 else 'tests'} ran"


def count_tests(output: str) -> Count | None:
    """None if the output holds no summary that is known."""
    text = _COLOURS.sub("", output)
    counts = [
        int(match["ran"]) - int(match.groupdict().get("skipped") or 0)
        for pattern in _SUMMARIES.values()
        for match in re.finditer(pattern, text, re.MULTILINE)
    ]
    counts += [1 for _ in re.finditer(r"^--- PASS: ", text, re.MULTILINE)]
    if not counts:
        # With -q in its settings as well as its command, pytest prints only a dot for each test.
        counts = [marks.count(".") for marks in re.findall(r"^([.sxXFE]+) +\[ *\d+%\]$", text, re.MULTILINE)]
    if sum(counts) > 0:
        return Count(sum(counts))
    if packages := re.findall(r"^ok  \t(?!.*\[no tests to run\])", text, re.MULTILINE):
        return Count(len(packages), in_packages=True)
    return Count(0) if counts or _NONE_RAN.search(text) else None
