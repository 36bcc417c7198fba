"""Runs the steps of `doctor`: all of them, or one with the steps that it needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from shiftline.doctor import progress
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.errors import ShiftlineError, suggest

# The steps of which the config can name several.
_KINDS = ("check", "model", "tools", "source", "service")


@dataclass(frozen=True)
class DoctorStep:
    """`prints` are the other names of its findings, by which it can also be chosen.

    It is skipped once a step of `needs` or `after` has failed. When it is tried alone, only its `needs` run first.
    """

    name: str
    run: Callable[[], Iterable[Diagnosis]]
    prints: Sequence[str] = ()
    needs: Sequence[str] = ()
    after: Sequence[str] = ()

    def findings(self) -> Iterator[Diagnosis]:
        progress.starting(self.name)
        try:
            yield from self.run()
        except ShiftlineError as error:
            yield Diagnosis(self.name, "failed", str(error))


def is_named(name: str, wanted: str) -> bool:
    """Whether `wanted` chooses this name. A first word, such as `check`, chooses all of its kind."""
    return wanted == name or (wanted in _KINDS and name.startswith(f"{wanted} "))


def try_all(steps: Sequence[DoctorStep]) -> Iterator[Diagnosis]:
    failed: set[str] = set()
    for step in steps:
        if failed.intersection([*step.needs, *step.after]):
            failed.add(step.name)
            continue
        for found in step.findings():
            # A check that fails stands in the way of no other step.
            if found.state == "failed" and not is_named(found.name, "check"):
                failed.add(step.name)
            yield found


def try_one(steps: Sequence[DoctorStep], wanted: str) -> Iterator[Diagnosis]:
    """The findings of that name, any failure on the way to them, and the needed steps' own warnings."""
    chosen = [step for step in steps if any(is_named(name, wanted) for name in (step.name, *step.prints))]
    if not chosen:
        names = [name for step in steps for name in (step.name, *step.prints)]
        raise ShiftlineError(f"With this config, doctor has no step `{wanted}`. {suggest(wanted, names)}")
    needed = {step.name for step in chosen}
    for step in reversed(steps):
        if step.name in needed:
            needed.update(step.needs)
    shown = [wanted, *(name for step in chosen if step.name == wanted for name in step.prints)]
    is_silent = True
    for found in try_all([step for step in steps if step.name in needed]):
        if found.state == "failed" or any(is_named(found.name, name) for name in shown):
            is_silent = False
            yield found
        elif found.state == "warning" and found.name in needed:
            yield found
    if is_silent:
        yield Diagnosis(wanted, "ok", "nothing to report")
