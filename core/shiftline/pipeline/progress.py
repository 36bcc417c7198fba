"""How far a ticket's change has got, as its events add up. This is what lets attempts hold across a restart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from shiftline.agents.roles import PLANNER
from shiftline.journal.events import (
    OPERATOR,
    Browsed,
    Built,
    Checked,
    CriteriaChanged,
    EditAccepted,
    Event,
    Examined,
    Measured,
    Posted,
    Previewed,
    Reviewed,
    SentBack,
    Taken,
    Tested,
    TestsWritten,
    TicketMoved,
)
from shiftline.journal.evidence import Finding, IndependentResult, Objection
from shiftline.journal.store import Journal
from shiftline.lifecycle.lane import KEEPS_CHANGE, WAITING, WORKED, Lane

_EVENTS = (
    TicketMoved, Built, Checked, CriteriaChanged, TestsWritten, Tested, Measured, Browsed, Reviewed, Examined,
    Previewed, SentBack, EditAccepted, Posted, Taken,
)  # fmt: skip


@dataclass(frozen=True)
class History:
    """What outlasts rework, until the ticket is done. `rulings` counts the disputes that the planner has judged.

    `review` is the latest, and `fixed` holds every finding that a review has closed. `tested` are the runs of the
    tester's present `tests`, and `sent_tests` all of its tests that were ever sent to the developer.
    """

    summary: str = ""
    remaining: str = ""
    review: Reviewed | None = None
    fixed: tuple[Finding, ...] = ()
    criteria_changes: tuple[CriteriaChanged, ...] = ()
    rulings: int = 0
    disputes: tuple[Objection, ...] = ()
    tests: TestsWritten | None = None
    tested: tuple[Tested, ...] = ()
    sent_tests: tuple[IndependentResult, ...] = ()
    joined: frozenset[str] = frozenset()
    sent_coverage: bool = False
    accepted_edits: tuple[EditAccepted, ...] = ()

    def digest_for(self, digest: str) -> str:
        """The digest of the ticket that work for `digest` also meets, by the operator's word."""
        for edit in self.accepted_edits:
            if edit.before == digest:
                digest = edit.after
        return digest

    @property
    def findings(self) -> list[Finding]:
        """The reviewer's findings that still stood at the latest review."""
        return self.review.findings if self.review else []


@dataclass(frozen=True)
class Progress:
    """The events after `built` are about its commit. `sent_back` is the latest reason for rework.

    `put_aside` is the finished work of a ticket that the operator took out of review. It counts again when they bring
    the ticket back.
    """

    lane: str | None = None
    built: Built | None = None
    checked: Checked | None = None
    tested: Tested | None = None
    measured: Measured | None = None
    browsed: Browsed | None = None
    reviewed: Reviewed | None = None
    examined: Examined | None = None
    previewed: Previewed | None = None
    attempts: int = 0
    sent_back: SentBack | None = None
    history: History = History()
    put_aside: "Progress | None" = None


def progress_of(journal: Journal, ticket: str) -> Progress:
    entries = journal.entries(_EVENTS, ticket=ticket)
    return fold(entry.event for entry in entries)


def fold(events: Iterable[Event]) -> Progress:
    progress = Progress()
    for event in events:
        if isinstance(event, Built) and not progress.built:
            # An edit was accepted for an earlier change. The ticket has since gone back to its text before that edit.
            edits = tuple(edit for edit in progress.history.accepted_edits if edit.before != event.digest)
            progress = replace(progress, history=replace(progress.history, accepted_edits=edits))
        progress = replace(progress, history=_remembering(progress.history, event))
        progress = _after_move(progress, event) if isinstance(event, TicketMoved) else _after_step(progress, event)
    return progress


def _remembering(history: History, event: Event) -> History:
    match event:
        case Built():
            disputes = (*history.disputes, *event.disputes)
            return replace(history, summary=event.summary, remaining=event.remaining, disputes=disputes)
        case TestsWritten():
            return replace(history, tests=event, tested=(), disputes=())
        case Tested():
            sent = (*history.sent_tests, *event.sent_back)
            return replace(
                history, tested=(*history.tested, event), sent_tests=sent, joined=history.joined.union(event.joined)
            )
        case EditAccepted():
            return replace(history, accepted_edits=(*history.accepted_edits, event))
        case Measured() if event.sent_back:
            return replace(history, sent_coverage=True)
        case Reviewed():
            return replace(history, review=event, fixed=(*history.fixed, *event.fixed))
        case SentBack() if event.by == OPERATOR and history.tests and history.tests.problem:
            # The tester gets another try with the operator's rework.
            return replace(history, tests=None)
        case CriteriaChanged():
            rulings = history.rulings + 1 if event.change.by == PLANNER.name else history.rulings
            return replace(history, criteria_changes=(*history.criteria_changes, event), rulings=rulings)
        case SentBack() if event.by == PLANNER.name:
            return replace(history, rulings=history.rulings + 1)
    return history


def _after_move(progress: Progress, move: TicketMoved) -> Progress:
    if move.target == Lane.DONE:
        return Progress(move.target)
    if progress.put_aside and move.target == Lane.BUILDING and move.by != OPERATOR:
        return replace(progress.put_aside, lane=move.target, attempts=0, previewed=None, history=progress.history)
    if move.by == OPERATOR or move.target not in KEEPS_CHANGE:
        sent_back = None if progress.built else progress.sent_back
        return Progress(
            move.target, sent_back=sent_back, history=progress.history, put_aside=_put_aside(progress, move)
        )
    if move.source in WAITING:
        return replace(progress, lane=move.target, attempts=0, previewed=None)
    return replace(progress, lane=move.target)


def _put_aside(progress: Progress, move: TicketMoved) -> Progress | None:
    """A move from review straight to where agents work asks for that work, and so does any move to `idea`."""
    if move.by != OPERATOR or move.target == Lane.IDEA:
        return None
    if move.source == Lane.REVIEW and progress.previewed:
        return None if move.target in WORKED else progress
    return progress.put_aside


def _after_step(progress: Progress, event: Event) -> Progress:
    unbuilt = Progress(
        progress.lane, attempts=progress.attempts, sent_back=progress.sent_back, history=progress.history
    )
    commit = progress.built.commit if progress.built else None
    match event:
        case Built():
            return replace(unbuilt, built=event)
        case Taken() | Posted(sender="operator"):
            return replace(progress, put_aside=None)
        case SentBack():
            costs_an_attempt = commit is not None and event.by != OPERATOR and not event.free
            return replace(unbuilt, attempts=progress.attempts + costs_an_attempt, sent_back=event)
        case Checked() if event.commit == commit and progress.checked and progress.checked.inputs != event.inputs:
            # The review is of the code, which is the same. All else was seen under other conditions.
            forgotten = tuple(tested.model_copy(update={"results": []}) for tested in progress.history.tested)
            history = replace(progress.history, tested=forgotten)
            return replace(unbuilt, built=progress.built, checked=event, reviewed=progress.reviewed, history=history)
        case Checked() if event.commit == commit:
            return replace(progress, checked=event)
        case Tested() if event.commit == commit:
            return replace(progress, tested=event)
        case Measured() if event.commit == commit:
            return replace(progress, measured=event)
        case Browsed() if event.commit == commit:
            return replace(progress, browsed=event)
        case Reviewed() if event.commit == commit:
            return replace(progress, reviewed=event)
        case Examined() if event.commit == commit:
            return replace(progress, examined=event)
        case Previewed() if event.commit == commit:
            return replace(progress, previewed=event)
    return progress
