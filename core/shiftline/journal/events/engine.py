"""The events of the line as a whole."""

from shiftline.journal.events.base import Event


class PauseSet(Event, name="PauseSet"):
    paused: bool
    by: str
    reason: str = ""
    name: str = ""


class EngineStopAsked(Event, name="EngineStopAsked"):
    pass


class EngineStarted(Event, name="EngineStarted"):
    """`may_sleep` is why the machine could not be kept awake."""

    may_sleep: str | None = None


class BoundarySet(Event, name="BoundarySet"):
    """The boundary's settings as the engine now applies them, and how they differ from the last."""

    settings: dict[str, str]
    changes: list[str]


class BoundarySeen(Event, name="BoundarySeen"):
    settings: dict[str, str]
    name: str = ""


class Stalled(Event, name="Stalled"):
    """The causes of stalled work, each with the time when it was first seen."""

    since: dict[str, float]


class Notified(Event, name="Notified"):
    """The operator was notified of `requests`. `target` is a digest of the address."""

    target: str
    requests: list[str]
