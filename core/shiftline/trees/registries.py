"""Asking the product's registries about packages. The package managers do that, in a checkout that is approved."""

import posixpath
import shlex
import tarfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Answer, DryRun, Registry, Release
from shiftline.errors import ShiftlineError
from shiftline.sandbox.base import Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.installing import installer
from shiftline.trees.making import Trees

T = TypeVar("T")
# A package from a repository would be built in order to be read, so git may fetch nothing.
NO_REPOSITORIES = "export GIT_ALLOW_PROTOCOL=none"
_MOST_BYTES = 300_000_000
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, tarfile.TarError, zlib.error)


class NoAnswer(ShiftlineError):
    """The package manager failed, or its answer cannot be read."""


@dataclass(frozen=True)
class Asking:
    """`tree` is a throw-away checkout of approved files. Each method runs beside the lock file at `path`."""

    trees: Trees
    tree: Tree
    cancelled: Callable[[], bool]

    def releases(self, registry: Registry, path: str, package: Locked) -> Mapping[str, Release]:
        script = registry.ask(package, self.trees.config.product.setup)
        return self._answer(path, script, registry.read, f"look up {package.name}")

    def would_install(self, dry_run: DryRun, path: str) -> Sequence[Locked]:
        script = dry_run.ask(f"./{posixpath.basename(path)}", self.trees.config.product.setup)
        return self._answer(path, script, dry_run.read, f"resolve {path}")

    def _answer(self, path: str, script: str, read: Callable[[Answer], T], title: str) -> T:
        sandbox = self.trees.sandbox
        product, folder = (
            shlex.quote(f"/{name}") for name in (self.trees.config.product.folder, posixpath.dirname(path))
        )
        script = f"{NO_REPOSITORIES}; PRODUCT=$PWD{product}; cd .{folder} || exit\n{script}"
        with scratch_folder(self.trees.state) as answer:
            command = replace(installer(sandbox, script, self.cancelled), files={"ANSWER": answer}, title=title)
            result = sandbox.run(self.tree, command)
            if not result.ok:
                raise NoAnswer(last_words(result.output) or result.ending)
            try:
                return read({file.name: read_untrusted(file, _MOST_BYTES) for file in answer.iterdir()})
            except _MALFORMED as error:
                raise NoAnswer(f"its answer cannot be read ({type(error).__name__})") from None


def last_words(output: str) -> str:
    """The end of what a package manager printed, on one line, without the address of its log."""
    lines = [line for line in output.splitlines() if line.strip() and "complete log" not in line]
    return " ".join(" ".join(lines[-4:]).split())[-300:]
