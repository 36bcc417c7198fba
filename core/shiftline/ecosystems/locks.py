"""Reading any lock file, and comparing two versions of one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from shiftline.config.globs import matcher
from shiftline.ecosystems import every
from shiftline.ecosystems.common.locks import Lock, Locked
from shiftline.ecosystems.protocol import LockFormat
from shiftline.log import ignoring
from shiftline.text import readable

_FORMATS = [(matcher(form.names), form) for form in every(lambda ecosystem: ecosystem.packages.locks)]


class Step(NamedTuple):
    """A package before and after a change. At least one side is there."""

    old: Locked | None
    new: Locked | None

    @property
    def package(self) -> Locked:
        package = self.new or self.old
        assert package
        return package


def lock_format(path: str) -> LockFormat | None:
    return next((form for names, form in _FORMATS if names.match_file(path)), None)


@lru_cache(maxsize=8)
def read_lock(path: str, content: bytes | None) -> Lock | None:
    """What the file says, or None if it cannot be read. A file that does not exist locks nothing."""
    from yaml import YAMLError

    if content is None:
        return Lock()
    malformed = (ValueError, LookupError, TypeError, AttributeError, RecursionError, YAMLError)
    with ignoring(*malformed, doing=f"read {path}"):
        if form := lock_format(path):
            lock = form.read(readable(content).removeprefix("\ufeff").replace("\r\n", "\n"))
            if all(isinstance(field, str) for package in lock.packages for field in package[:3]):
                return lock
    return None


def steps_between(old: Lock, new: Lock) -> list[Step]:
    """Every package that differs, with the direct ones first. A lock file may hold several versions of one package."""
    sides: dict[str, tuple[list[Locked], list[Locked]]] = defaultdict(lambda: ([], []))
    for side, lock in enumerate((old, new)):
        for package in lock.packages:
            sides[package.name][side].append(package)
    steps: dict[object, Step] = {}
    for name, (before, after) in sides.items():
        # The product may move to a version that another package already uses, which changes only the direct ones.
        direct = [[package for package in side if not package.indirect] for side in (before, after)]
        for step in [*(_steps(*direct) if all(direct) else ()), *_steps(before, after)]:
            steps.setdefault((name, *(side and _identity(side) for side in step)), step)
    return sorted(steps.values(), key=lambda step: (step.package.indirect, step.package.name))


def is_same(old: Locked, new: Locked) -> bool:
    """Whether `new` installs what `old` does. npm can be set to leave out the registry's address."""
    return _identity(old) == _identity(new) or (
        not new.source and bool(new.checksums) and _identity(old._replace(source="")) == _identity(new)
    )


def comparable(name: str) -> str:
    """A package's name as it is compared, since some registries take `A_b` and `a-b` for the same."""
    return re.sub(r"[-_.]+", "-", name).lower()


def numbers(version: str) -> tuple[int, ...] | None:
    """A release's numbers, padded to four. None for a pre-release, a range or a commit."""
    if not re.fullmatch(r"v?\d{1,20}(\.\d{1,20}){0,3}", version, re.ASCII):
        return None
    return (*map(int, version.removeprefix("v").split(".")), 0, 0, 0)[:4]


def is_small_step(old: str, new: str) -> bool:
    """Whether `new` is a later patch or minor release. Below 1.0, only a patch is."""
    before, after = numbers(old), numbers(new)
    if not (before and after):
        return False
    fixed = 1 if before[0] else 2
    return before < after and before[:fixed] == after[:fixed]


def _steps(before: Sequence[Locked], after: Sequence[Locked]) -> Iterator[Step]:
    gone = [old for old in before if not any(is_same(old, new) for new in after)]
    came = [new for new in after if not any(is_same(old, new) for old in before)]
    steps = [Step(_nearest(new, gone, before), new) for new in came]
    yield from steps
    for old in gone:
        if not any(step.old and is_same(step.old, old) for step in steps):
            yield Step(old, next((new for new in after if is_small_step(old.version, new.version)), None))


def _nearest(new: Locked, gone: Sequence[Locked], before: Sequence[Locked]) -> Locked | None:
    """The version that `new` most likely follows."""

    def closeness(old: Locked) -> tuple[object, ...]:
        return (
            old.version == new.version,
            is_small_step(old.version, new.version),
            old in gone,
            numbers(old.version) or (),
        )

    return max(before, key=closeness, default=None)


def _identity(package: Locked) -> Locked:
    return package._replace(indirect=False)
