"""The files and identifiers that a ticket names, and how their text shares a budget."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from shiftline.context.excerpts import excerpt, is_distinctive

_QUOTED = re.compile(r"`([A-Za-z_][\w.]*)(?:\(.*?\))?`|\b([A-Za-z_][\w.]*)\(\)", re.ASCII)
_TEST_AFFIX = re.compile(r"^test[_-]|[_.-](test|spec)s?$|Tests?$")
_MOST_NAMES = 30
_LEAST_CHARS = 600


def names_in(text: str) -> list[str]:
    """What the text quotes or calls, and any other word that is shaped like an identifier."""
    quoted = [part for found in _QUOTED.finditer(text) for part in (found[1] or found[2]).split(".")]
    shaped = filter(is_distinctive, re.findall(r"\b[A-Za-z_]\w*\b", text, re.ASCII))
    return list(dict.fromkeys(name for name in [*quoted, *shaped] if 2 < len(name) <= 60))[:_MOST_NAMES]


def tests_of(paths: Sequence[str], tests: Iterable[str]) -> list[str]:
    """The tests that are named after one of these files, such as test_cart.py or cart.spec.ts."""
    stems = {PurePosixPath(path).stem.lstrip("_") for path in paths} - {"init__"}
    return [test for test in tests if _TEST_AFFIX.sub("", PurePosixPath(test).stem) in stems]


def fitted_texts(texts: Mapping[str, str], names: Sequence[str], room: int) -> dict[str, str]:
    """Each file gets an equal share of `room`, and passes on what it does not need. One over its share is excerpted."""
    paths = sorted(list(texts)[: max(room // _LEAST_CHARS, min(room, 1))], key=lambda path: len(texts[path]))
    fitted: dict[str, str] = {}
    for path in paths:
        share = room // (len(paths) - len(fitted))
        fitted[path] = texts[path] if len(texts[path]) <= share else excerpt(texts[path], names, share)
        room -= len(fitted[path])
    return {path: fitted[path] for path in texts if path in fitted}
