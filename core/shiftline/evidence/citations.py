"""Whether a line that someone cites exists."""

from shiftline.errors import ShiftlineError
from shiftline.repo.mirror import Mirror


def confirm_place(mirror: Mirror, base: str, commit: str, path: str, line: int | None) -> None:
    """A line is counted in the changed file, or in the base's if the change deletes that."""
    text = mirror.text(commit, path)
    text = mirror.text(base, path) if text is None else text
    if text is None:
        raise ShiftlineError(f"There is no file {path}. Cite a file of the change.")
    lines = text.count("\n") + (text[-1:] not in ("", "\n"))
    if line is not None and not 1 <= line <= max(lines, 1):
        raise ShiftlineError(f"{path} has no line {line}: it has {lines}.")
