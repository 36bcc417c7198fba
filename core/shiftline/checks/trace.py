"""What a run of tests did with the files that it was told to watch."""

import json
from collections import defaultdict
from collections.abc import Iterable

from shiftline.checks.selection import Selection
from shiftline.journal.record import Record


class Span(Record):
    """The body of a function, from its `first` line to its `last`, or the whole file if both are 0.

    `tests` are all that ran it. That is None if it also ran outside any test, as on import or in another process.
    """

    first: int
    last: int
    tests: Selection | None


class Trace(Record):
    """`lines` are those that ran, for the files whose runtime tells. The `unread` files played no part in the run."""

    lines: dict[str, list[int]] = {}
    spans: dict[str, list[Span]] = {}
    unread: list[str] = []


def read_trace(logs: Iterable[str], root: str, unread: list[str], built: Iterable[str] = ()) -> Trace:
    """Read what the reporters logged. Each record has a `path`, and a `line` or a `span`.

    A span that ran has `by`: a `test`, a test `file`, or neither. Any test may use what was `built` from a file.
    """
    lines: dict[str, set[int]] = defaultdict(set)
    callers: dict[tuple[str, int, int], list[dict[str, str]]] = defaultdict(list)
    callers |= {(path, 0, 0): [{}] for path in built}
    for record in (json.loads(row) for log in logs for row in log.splitlines()):
        path = record["path"].removeprefix(root)
        if "line" in record:
            lines[path].add(int(record["line"]))
        else:
            first, last = map(int, record["span"])
            callers[path, first, last] += [record["by"]] if "by" in record else []
    spans = defaultdict(list)
    for (path, first, last), own in callers.items():
        tests = (by["test"] for by in own if "test" in by)
        files = (by["file"].removeprefix(root) for by in own if "file" in by)
        spans[path].append(Span(first=first, last=last, tests=Selection().plus(tests, files) if all(own) else None))
    return Trace(lines={path: sorted(own) for path, own in lines.items()}, spans=spans, unread=unread)
