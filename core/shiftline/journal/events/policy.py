"""The events of the standing rules."""

from shiftline.journal.events.base import Event
from shiftline.journal.evidence import (
    ChangeKind,
)
from shiftline.journal.record import Record


class RuleTerms(Record):
    """A standing rule's settings, as the config had them."""

    name: str
    paths: list[str]
    kinds: list[ChangeKind]
    max_lines: int | None = None
    labels: list[str] = []
    visible: bool = False
    spot_check: float | None = None

    @property
    def is_spot_checked(self) -> bool:
        """Whether it rests on a record. Such a rule is suspended by a new model, and can be earned again."""
        return self.spot_check is not None


class PolicySet(Event, name="PolicySet"):
    """The enabled standing rules, each role's model, and the paths of the operator's own reviewers, from here on.

    A role tries its `first_models` before that one, and before those its `routine_models`, on routine kinds of change.
    """

    rules: list[RuleTerms]
    models: dict[str, str]
    reviewers: dict[str, list[str]] = {}
    first_models: dict[str, list[str]] = {}
    routine_models: dict[str, list[str]] = {}


class Screened(Event, name="Screened"):
    """A merge request is eligible for a rule. This repeats what a rule's terms ask about, since evidence is large."""

    request: str
    commit: str
    kinds: list[ChangeKind]
    paths: list[str]
    lines: int
    labels: list[str] = []
    visible: bool = False
    models: dict[str, str] = {}


class SpotCheckDrawn(Event, name="SpotCheckDrawn"):
    """The one draw for a ticket's change. If it is `chosen`, it waits for the operator."""

    request: str
    rule: str
    chosen: bool


class OfferSettled(Event, name="OfferSettled"):
    """The operator took or refused a rule for this kind, so another offer needs a new record."""

    kind: ChangeKind


class RuleResumed(Event, name="RuleResumed"):
    rule: str
