"""The product's files before or after a change, read from the base and the diff alone."""

from collections.abc import Sequence
from functools import cached_property

from shiftline.repo.diff import File
from shiftline.repo.mirror import Mirror


class ChangedTree:
    """The commit `base`, with the changes to `files`."""

    def __init__(self, mirror: Mirror, base: str, files: Sequence[File] = ()) -> None:
        self._mirror, self._base = mirror, base
        self._gone = {file.old.path for file in files if file.old}
        self._new = {file.new.path: file.new.content or b"" for file in files if file.new}

    @cached_property
    def paths(self) -> set[str]:
        return (self._mirror.listing(self._base).keys() - self._gone) | set(self._new)

    def content(self, path: str) -> bytes:
        """A file's bytes, which are empty if it is missing."""
        if path in self._new or path not in self.paths:
            return self._new.get(path, b"")
        return self._mirror.git.read(f"{self._base}:{path}") or b""

    def text(self, path: str) -> str:
        return self.content(path).decode("utf-8-sig", errors="replace")
