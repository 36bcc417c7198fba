"""Reads each test's result from what `cargo test` prints."""

import re

from shiftline.ecosystems.common.test_reports import NamedTest, state_of

_RESULT = re.compile(r"^test (\S+) \.\.\. (ok|FAILED|ignored)", re.MULTILINE)


def read_output(output: str) -> list[NamedTest] | None:
    return [NamedTest("", name, state_of(state)) for name, state in _RESULT.findall(output)] or None
