"""All that the line knows about each language and its tools. No other package names a manifest or a test runner.

To add an ecosystem, write a module that defines an `Ecosystem` (see `protocol.py`), and add it to `_MODULES`.
"""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TypeVar

from shiftline.ecosystems.protocol import Ecosystem

T = TypeVar("T")

# `init` proposes set-up and checks in this order.
_MODULES = (
    "python",
    "go",
    "rust",
    "java",
    "ruby",
    "php",
    "node",
    "other",
)
ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(import_module(f"{__name__}.{name}").ECOSYSTEM for name in _MODULES)


def every(part: Callable[[Ecosystem], Iterable[T]]) -> tuple[T, ...]:
    """What all ecosystems list in one field. A product often mixes several, so most callers want them all."""
    return tuple(item for ecosystem in ECOSYSTEMS for item in part(ecosystem))


def any_of(part: Callable[[Ecosystem], str], general: str = "") -> str:
    """A regular expression that matches what `general` matches, or what any ecosystem has in one field."""
    return f"(?:{'|'.join(filter(None, [general, *map(part, ECOSYSTEMS)])) or '(?!)'})"


def ecosystem_of(path: str) -> Ecosystem:
    """The ecosystem of a source file. Any other file gets one that has only the defaults."""
    return next((found for found in ECOSYSTEMS if path.endswith(found.code.suffixes)), Ecosystem("unknown"))


LOCK_FILES = every(lambda ecosystem: ecosystem.files.locks)
PACKAGE_PROGRAMS = "|".join(every(lambda ecosystem: ecosystem.packages.programs))
RUNTIMES = {ecosystem.runtime.name: ecosystem.runtime for ecosystem in ECOSYSTEMS if ecosystem.runtime}
