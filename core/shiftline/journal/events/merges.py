"""The events of the base branch, and of what is merged into it."""

from typing import Literal

from shiftline.journal.events.base import Event
from shiftline.journal.evidence import (
    CheckResult,
)


class BaseChecked(Event, name="BaseChecked"):
    """The base's check results. `key` identifies their inputs. While the base fails, `red` is its request's cause."""

    commit: str
    key: str
    results: list[CheckResult]
    red: str | None = None


class Landing(Event, name="Landing"):
    """`merge` is about to be put on the base. After a crash, this is how a squashed change is found there."""

    request: str
    merge: str


class LandingMissed(Event, name="LandingMissed"):
    """The commit of the request's last `Landing` did not reach the base."""

    request: str


class LandingHeld(Event, name="LandingHeld"):
    """An approved change waits while the base is red."""

    request: str
    text: str


class Merged(Event, name="Merged"):
    """A change is on the base branch as `merge`. After a merge by hand, the change runs from `base` to `commit`."""

    request: str
    commit: str
    merge: str
    watched: bool = False
    rule: str | None = None
    base: str | None = None


class Reverted(Event, name="Reverted"):
    merge: str
    rule: str | None = None


class FixTraced(Event, name="FixTraced"):
    """The ticket `fix` mends a fault that this ticket's merge brought. The first three fields are its `Merged`'s.

    It is known by the fix's `caused_by`, or by its `tests`, which pass before that merge and fail after it. It is
    recorded once for each fix and merge, so only several fixes can name one merge twice.
    """

    request: str
    merge: str
    rule: str | None = None
    fix: str
    by: Literal["caused_by", "test"]
    tests: list[str] = []


class MergeLost(Event, name="MergeLost"):
    """The base was rewritten, and no longer holds this merge."""

    merge: str


class MergeFound(Event, name="MergeFound"):
    """After a rewrite of the base, `commit` holds the change of this merge."""

    merge: str
    commit: str


class PullSeen(Event, name="PullSeen"):
    """A merge request's pull request. `heard` are the remarks on it that have been dealt with.

    It is `settled` once all of it has been read, long enough after it was `offered` for every check to have begun.
    `base` is the branch that it leads into, and `commit` its head.
    """

    request: str
    number: int
    url: str
    base: str
    commit: str
    checks: dict[str, str] = {}
    heard: list[str] = []
    offered: float = 0
    settled: bool = False
    queued: bool = False
    closed: bool = False
