"""The report card that goes home at the end of term."""

from .marks import Pupil, average


def final_mark(marks: list[int]) -> int:
    return round(average(marks))


def report_card(pupil: Pupil) -> str:
    lines = [f"{subject}: {final_mark(marks)}" for subject, marks in sorted(pupil.marks.items())]
    return "\n".join([pupil.name, *lines])
