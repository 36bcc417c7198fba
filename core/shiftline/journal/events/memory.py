"""The events of the vault's memory."""

from shiftline.journal.events.base import Event


class Briefed(Event, name="Briefed"):
    run: str
    sources: list[str]


class Proposed(Event, name="Proposed"):
    """A run has proposed the fact at `path`, whether or not it was the first to."""

    run: str
    path: str


class SkillUsed(Event, name="SkillUsed"):
    run: str
    skill: str


class Remembered(Event, name="Remembered"):
    """The run's episode has been written."""

    run: str


class Probed(Event, name="Probed"):
    """A fact's probe gave `value`. That is None if the probe could not run, and `fault` then says why."""

    subject: str
    value: str | None
    fault: str = ""


class Perused(Event, name="Perused"):
    """The librarian has read this state of a note."""

    path: str
    digest: str


class CheckSought(Event, name="CheckSought"):
    """A model was asked for a check for the rule that corrected `rejected`. Unless `final`, a later fix asks again."""

    rule: str
    rejected: str
    fix: str
    final: bool


class DecisionsSeen(Event, name="DecisionsSeen"):
    """The statuses that changed, by decision."""

    statuses: dict[str, str]
