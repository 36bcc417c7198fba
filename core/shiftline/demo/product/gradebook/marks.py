"""Pupils and their marks."""

from dataclasses import dataclass, field


@dataclass
class Pupil:
    name: str
    marks: dict[str, list[int]] = field(default_factory=dict)

    def record(self, subject: str, mark: int) -> None:
        if mark not in range(1, 6):
            raise ValueError(f"a mark is 1 to 5, not {mark}")
        self.marks.setdefault(subject, []).append(mark)


def average(marks: list[int]) -> float:
    return sum(marks) / len(marks)
