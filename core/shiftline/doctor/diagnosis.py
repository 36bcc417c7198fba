"""One finding of `doctor`."""

from dataclasses import dataclass
from typing import Literal

TOOL_ADVICE = "The sandbox has no home folder. Name a missing tool's folder in `readable` and `path` under [boundary]."


@dataclass(frozen=True)
class Diagnosis:
    """`tests` is the number of tests that a check ran, where its output says so."""

    name: str
    state: Literal["ok", "warning", "failed"]
    text: str
    detail: str = ""
    tests: int | None = None
