"""The file tools. They run on the host, between commands, and never leave the checkout."""

from dataclasses import dataclass
from pathlib import Path

from shiftline.errors import ShiftlineError

MAX_FILE_BYTES = 5_000_000


class FileRefused(ShiftlineError):
    """The message goes back to the model."""


@dataclass(frozen=True)
class Files:
    """`inside` is the checkout's path as the agent's commands see it."""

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

    def read(self, name: str, start: int, limit: int) -> str:
        """Numbered lines from `start`, as many as fit in `limit` characters and at least one; or a folder's entries."""
        path = self.locate(name)
        if path.is_dir():
            lines = sorted(f"{entry.name}{'/' * entry.is_dir()}" for entry in path.iterdir() if entry.name != ".git")
        else:
            lines = [f"{number}\t{line}" for number, line in enumerate(self.lines(name), 1)]
        shown: list[str] = []
        size = 0
        for number, line in enumerate(lines[start - 1 :], start):
            size += len(line) + 1
            if size > limit and shown:
                shown.append(f"[{len(lines):,} lines in all. Read on with start={number}.]")
                break
            shown.append(line)
        return "\n".join(shown) or f"[There are only {len(lines)} lines.]"

    def lines(self, name: str) -> list[str]:
        return self._text(name).replace("\r\n", "\n").removesuffix("\n").split("\n")

    def write(self, name: str, content: str) -> None:
        path = self.locate(name)
        if path.exists() and not path.is_file():
            raise FileRefused(f"{name} is not a regular file.")
        if len(content.encode()) > MAX_FILE_BYTES:
            raise FileRefused(f"A file may hold at most {MAX_FILE_BYTES:,} bytes.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())

    def edit(self, name: str, old: str, new: str) -> None:
        text = self._text(name)
        if "\r\n" in text and "\r" not in old + new and text.count("\n") == text.count("\r\n"):
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if (count := text.count(old)) != 1:
            advice = "Add surrounding lines to make it unique." if count else "Read the file and copy the text exactly."
            raise FileRefused(f"`old` occurs {count} times in {name}, and must occur once. {advice}")
        self.write(name, text.replace(old, new))

    def _text(self, name: str) -> str:
        path = self.locate(name)
        if not path.is_file():
            raise FileRefused(f"There is no file {name}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FileRefused(f"{name} is over {MAX_FILE_BYTES:,} bytes. Use `search` or a command on it.")
        try:
            return path.read_bytes().decode()
        except UnicodeDecodeError:
            raise FileRefused(f"{name} is not UTF-8 text.") from None
