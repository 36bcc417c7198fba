"""Fits lines into a number of lines and bytes."""

from collections.abc import Iterable
from dataclasses import dataclass

from shiftline.memory.entries import BriefEntry


def byte_count(lines: Iterable[object]) -> int:
    return sum(len(str(line).encode(errors="replace")) + 1 for line in lines)


@dataclass(frozen=True)
class Space:
    lines: int
    bytes: float

    def after(self, taken: Iterable[object]) -> "Space":
        """What is left once these lines are written."""
        lines = list(taken)
        return Space(self.lines - len(lines), self.bytes - byte_count(lines))

    @property
    def exceeded(self) -> bool:
        return self.lines < 0 or self.bytes < 0

    def take(self, entries: Iterable[BriefEntry]) -> list[BriefEntry]:
        """The entries up to the first that does not fit."""
        kept = []
        left = self
        for entry in entries:
            left = left.after([entry])
            if left.exceeded:
                break
            kept.append(entry)
        return kept

    def take_all(self, entries: list[BriefEntry], required: set[BriefEntry]) -> list[BriefEntry] | None:
        """Every required entry, or None if they do not fit even when shortened.

        The space that is then left goes to the entries in their order: a required one gets its full text back, and
        any other is added.
        """
        left = self.after(entry.shortened() for entry in entries if entry in required)
        if left.exceeded:
            return None
        kept = []
        for entry in entries:
            reserved = [entry.shortened()] if entry in required else []
            with_entry = Space(left.lines + len(reserved), left.bytes + byte_count(reserved)).after([entry])
            if with_entry.exceeded:
                kept += reserved
            else:
                kept.append(entry)
                left = with_entry
        return kept
