"""How many tests a command ran, from what it printed."""

import re

from shiftline.ecosystems import ECOSYSTEMS, any_of, every
from shiftline.ecosystems.common.test_reports import Count
from shiftline.text import without_colours

_SUMMARIES = every(lambda ecosystem: ecosystem.suites.summaries.values())
_NONE_RAN = re.compile(any_of(lambda ecosystem: ecosystem.suites.none_ran), re.MULTILINE)


def count_tests(output: str) -> Count | None:
    """How many tests passed or failed, by all the summaries in the output. None if it holds no summary."""
    text = without_colours(output).replace("\r", "")
    summaries = [match.groupdict() for pattern in _SUMMARIES for match in re.finditer(pattern, text, re.MULTILINE)]
    total = sum(int(summary.get("ran") or 1) - int(summary.get("skipped") or 0) for summary in summaries)
    if total > 0:
        return Count(total)
    estimates = [count for ecosystem in ECOSYSTEMS if (count := ecosystem.suites.estimate(text))]
    none = Count(0) if summaries or estimates or _NONE_RAN.search(text) else None
    return next((count for count in estimates if count.number), none)
