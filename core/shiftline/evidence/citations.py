"""Whether a line that someone cites exists."""

from shiftline.errors import ShiftlineError
from shiftline.repo.mirror import Mirror


def confirm_place(mirror: Mirror, base: str, commit: str, path: str, line: int | None) -> None:
    """Raise unless `path` and `line` exist in `commit`, or in `base` if the change deletes the file."""
    text = mirror.text(commit, path)
    text = mirror.text(base, path) if text is None else text
    if text is None:
        raise ShiftlineError(f"There is no file {path}. Cite a file of the change.")
    lines = text.count("\n") + (text[-1:] not in ("", "\n"))
    if line is not None and not 1 <= line <= max(lines, 1):
        raise ShiftlineError(f"{path} has no line {line}: it has {lines}.")
