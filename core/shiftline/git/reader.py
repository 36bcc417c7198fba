"""One long-lived `git cat-file` process, spoken to through GitPython. Importing this module imports GitPython."""

import subprocess
from collections.abc import Mapping, Sequence

from git.cmd import Git as GitPython

from shiftline.git.objects import GitObject, Request, parse_header


class _Missing(Exception):
    """No object has the name that was asked for."""


class _Protocol(GitPython):
    def _parse_object_header(self, header_line: str | bytes) -> tuple[str, str, int]:
        """GitPython's own parser refuses SHA-256 ids, and raises one error for a missing object and a dead process."""
        if not header_line:
            raise BrokenPipeError("git cat-file has ended")
        found = parse_header(header_line.encode() if isinstance(header_line, str) else header_line)
        if found is None:
            raise _Missing
        return found.id, found.type, found.size


class Reader:
    """Only one thread may use it at a time. The process ends with this one, since its input then closes."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        # GitPython would start the process with all of `os.environ`, which may point git at another repository.
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )
        self._git = _Protocol()
        self._git.cat_file_header = self._git.cat_file_all = GitPython.AutoInterrupt(process, argv)

    def read(self, request: Request, name: str) -> GitObject | None:
        """Raises `OSError` if the process has ended."""
        try:
            if request == "info":
                return GitObject(*self._git.get_object_header(f"info {name}"))
            found = GitObject(*self._git.get_object_data(f"contents {name}"))
        except _Missing:
            return None
        if len(found.content) != found.size:
            raise BrokenPipeError("git cat-file ended in the middle of an object")
        return found

    def close(self) -> None:
        self._git.clear_cache()
