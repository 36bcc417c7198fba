"""Reading and writing a checkout's files on the host, between commands, without ever leaving the checkout."""

import codecs
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.text import BOM, encoded_like, is_utf8, lines_of, numbered, readable, styled_like

MAX_FILE_BYTES = 5_000_000


class FileRefused(ShiftlineError):
    """A file cannot be read or written as asked. The message goes back to the model."""


@dataclass(frozen=True)
class Files:
    """The files of the checkout at `root`. `inside` is the checkout's path as the agent's commands see it."""

    root: Path
    inside: Path

    def locate(self, name: str) -> Path:
        """The real file that `name` means, with every link followed."""
        path, root = Path(name), self.root.resolve()
        try:
            real = (root / (path.relative_to(self.inside) if path.is_relative_to(self.inside) else path)).resolve()
        except (RuntimeError, ValueError, OSError):
            raise FileRefused(f"{name!r} is not a usable path.") from None
        if not real.is_relative_to(root):
            raise FileRefused(f"{name} is outside the workspace. Use a path relative to its root.")
        if ".git" in (part.lower() for part in real.relative_to(root).parts):
            raise FileRefused("The file tools do not reach into .git.")
        return real

    def relative(self, name: str) -> str:
        """The real file's path from the root."""
        return self.locate(name).relative_to(self.root.resolve()).as_posix()

    def read(self, name: str, start: int, limit: int, end: int | None = None) -> str:
        """A page of a file's numbered lines, or of a folder's entries."""
        path = self.locate(name)
        if path.is_dir():
            entries = (entry for entry in path.iterdir() if entry.name != ".git")
            return page(sorted(f"{e.name}/" if e.is_dir() else e.name for e in entries), start, end, limit)
        lines = self.lines(name)
        return page(numbered(lines, 1, len(lines)), start, end, limit)

    def lines(self, name: str) -> list[str]:
        return lines_of(self.stored(name))

    def stored(self, name: str) -> str:
        """A file's text with its own line endings and byte order mark."""
        path = self.locate(name)
        if not path.is_file():
            raise FileRefused(f"There is no file {name}.")
        with path.open("rb") as file:
            return decoded(name, file.read(MAX_FILE_BYTES + 1))

    def write(self, name: str, content: str) -> bool:
        """Write a file, keeping its line endings and byte order mark. Returns whether those had to be added."""
        path, text = self.locate(name), content
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            stored = readable(path.read_bytes())
            if "\r\n" not in content:
                text = styled_like(stored, content.removeprefix(BOM))
            if BOM in (stored[:1], content[:1]):
                text = BOM + text.removeprefix(BOM)
        self.store({name: text})
        return text != content

    def store(self, texts: Mapping[str, str]) -> None:
        """Write all of these files or none. Each is written in place, so it keeps its mode and encoding."""
        contents = {}
        for name, text in texts.items():
            path = self.locate(name)
            if path.exists() and not path.is_file():
                raise FileRefused(f"{name} is not a regular file.")
            contents[path] = _encoded(name, path, text)
            if len(contents[path]) > MAX_FILE_BYTES:
                raise FileRefused(f"A file may hold at most {MAX_FILE_BYTES:,} bytes.")
        before = {}
        try:
            for path, content in contents.items():
                if path.exists() and path.stat().st_size <= MAX_FILE_BYTES:
                    before[path] = path.read_bytes()
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        except OSError:
            for path, content in reversed(before.items()):
                with ignoring(OSError, doing=f"restore {path} after a failed write"):
                    path.write_bytes(content)
            raise


def read_untrusted(path: Path, limit: int | None = None) -> bytes:
    """The start of a file that a sandboxed command wrote. No link is followed, and a pipe is not waited for."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(limit) or b""


def decoded(name: str, content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise FileRefused(f"{name} is over {MAX_FILE_BYTES:,} bytes. Use `search` or a command on it.")
    _refuse_binary(name, content)
    return readable(content)


def _encoded(name: str, path: Path, text: str) -> bytes:
    content = read_untrusted(path, MAX_FILE_BYTES) if path.exists() else b""
    _refuse_binary(name, content)
    try:
        return encoded_like(content, text)
    except ValueError as error:
        raise FileRefused(
            f"{name} is not UTF-8, and its encoding has no known byte for {error.args[0]!r}. Use the characters that "
            "`read` shows, or an escape sequence. A command such as `iconv` can convert the file, if the ticket asks."
        ) from None


def _refuse_binary(name: str, content: bytes) -> None:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf16 or (b"\0" in content and not is_utf8(content)):
        raise FileRefused(f"{name} is {'UTF-16' if is_utf16 else 'binary'}. Read or change it with a command.")


def page(lines: list[str], start: int, end: int | None, limit: int) -> str:
    """The lines from `start` to `end`: as many as fit in `limit` characters, and at least one."""
    shown: list[str] = []
    size = 0
    for number, line in enumerate(lines[start - 1 : end], start):
        size += len(line) + 1
        if size > limit and shown:
            shown.append(f"[{len(lines):,} lines in all. Read on with start={number}.]")
            break
        shown.append(line)
    return "\n".join(shown) or f"[There are only {len(lines)} lines.]"
