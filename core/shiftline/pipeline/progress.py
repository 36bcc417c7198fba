"""How far a ticket's change has got. It is worked out from the journal's events, so a restart loses nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from shiftline.journal.events import (
    OPERATOR,
    Built,
    CriteriaChanged,
    EditAccepted,
    Event,
    MovedUp,
    Posted,
    SentBack,
    Taken,
    TestsWritten,
    TicketMoved,
)
from shiftline.journal.evidence import Finding, IndependentResult, Objection
from shiftline.journal.results.base import StageFinished
from shiftline.journal.results.check import Checked
from shiftline.journal.results.independent_tests import Tested
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.results.own_reviews import OwnReview, OwnReviewed
from shiftline.journal.results.preview import Previewed
from shiftline.journal.results.review import Reviewed
from shiftline.journal.store import Journal
from shiftline.roles import DEVELOPER, PLANNER
from shiftline.vault.lane import KEEPS_CHANGE, WAITING, WORKED, Lane

R = TypeVar("R", bound=StageFinished)

_EVENTS = (TicketMoved, Built, CriteriaChanged, TestsWritten, SentBack, EditAccepted, Posted, Taken, MovedUp)


@dataclass(frozen=True)
class History:
    """What is kept across rework, until the ticket is done. `rulings` counts the disputes that the planner has judged.

    `review` is the latest review, and `fixed` holds every finding that a review has closed. `tested` are the runs of
    the tester's current `tests`, and `sent_tests` all of its tests that were ever sent to the developer.
    `own_reviews` has the latest review by each of the operator's reviewers, with its commit, by the reviewer's note.
    """

    summary: str = ""
    remaining: str = ""
    review: Reviewed | None = None
    own_reviews: Mapping[str, tuple[str, OwnReview]] = field(default_factory=dict)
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
        """What `digest` has become through the edits that the operator accepted as needing no rework."""
        for edit in self.accepted_edits:
            if edit.before == digest:
                digest = edit.after
        return digest

    @property
    def findings(self) -> list[Finding]:
        """The findings that still stood at each reviewer's latest review."""
        own = [finding for _, review in self.own_reviews.values() for finding in review.findings]
        return [*(self.review.findings if self.review else ()), *own]


@dataclass(frozen=True)
class Progress:
    """A ticket's current state. `results` are those of the stages that have finished on the commit of `built`.

    `sent_back` is the latest reason for rework. `put_aside` is the finished work of a ticket that the operator took out
    of review. It counts again when they bring the ticket back.
    """

    lane: str | None = None
    built: Built | None = None
    results: Mapping[type[StageFinished], StageFinished] = field(default_factory=dict)
    attempts: int = 0
    sent_back: SentBack | None = None
    history: History = History()
    put_aside: "Progress | None" = None

    def find(self, kind: type[R]) -> R | None:
        found = self.results.get(kind)
        return found if isinstance(found, kind) else None

    def result(self, kind: type[R]) -> R:
        """The result of a stage that has finished."""
        found = self.find(kind)
        assert found, kind
        return found

    def without(self, kind: type[StageFinished]) -> Self:
        """A copy without the result of this `kind`, so that its stage runs again."""
        return replace(self, results={other: result for other, result in self.results.items() if other is not kind})


def progress_of(journal: Journal, ticket: str) -> Progress:
    results = [kind for kind in Event.types.values() if issubclass(kind, StageFinished)]
    return fold(entry.event for entry in journal.entries([*_EVENTS, *results], ticket=ticket))


def fold(events: Iterable[Event]) -> Progress:
    progress = Progress()
    for event in events:
        if isinstance(event, Built) and not progress.built:
            # A new build of the text from before an accepted edit means that the edit was undone, so forget it.
            edits = tuple(edit for edit in progress.history.accepted_edits if edit.before != event.digest)
            progress = replace(progress, history=replace(progress.history, accepted_edits=edits))
        progress = replace(progress, history=_history_after(progress.history, event))
        progress = _after_move(progress, event) if isinstance(event, TicketMoved) else _after_step(progress, event)
    return progress


def _history_after(history: History, event: Event) -> History:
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
        case OwnReviewed():
            own = {**history.own_reviews, **{review.note: (event.commit, review) for review in event.reviews}}
            return replace(history, own_reviews=own, fixed=(*history.fixed, *event.fixed))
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
        return replace(progress.put_aside.without(Previewed), lane=move.target, attempts=0, history=progress.history)
    if move.by == OPERATOR or move.target not in KEEPS_CHANGE:
        sent_back = None if progress.built else progress.sent_back
        return Progress(
            move.target, sent_back=sent_back, history=progress.history, put_aside=_put_aside(progress, move)
        )
    if move.source in WAITING:
        return replace(progress.without(Previewed), lane=move.target, attempts=0)
    return replace(progress, lane=move.target)


def _put_aside(progress: Progress, move: TicketMoved) -> Progress | None:
    """The finished work to keep after `move`. None is kept if the operator's move asks for new work."""
    if move.by != OPERATOR or move.target == Lane.IDEA:
        return None
    if move.source == Lane.REVIEW and progress.find(Previewed):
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
        case MovedUp(agent=DEVELOPER.name):
            return replace(progress, attempts=0)
        case SentBack():
            costs_an_attempt = commit is not None and event.by != OPERATOR and not event.free
            return replace(unbuilt, attempts=progress.attempts + costs_an_attempt, sent_back=event)
        case StageFinished() if event.commit == commit:
            checked = progress.find(Checked)
            if isinstance(event, Checked) and checked and checked.inputs != event.inputs:
                progress = _with_other_inputs(progress)
            return replace(progress, results={**progress.results, type(event): event})
    return progress


def _with_other_inputs(progress: Progress) -> Progress:
    """Drop the results that depend on the checks' inputs. Only reviews are kept, since they depend on code alone."""
    tested = tuple(run.model_copy(update={"results": []}) for run in progress.history.tested)
    return replace(
        progress,
        results={kind: result for kind, result in progress.results.items() if kind in (Reviewed, OwnReviewed)},
        history=replace(progress.history, tested=tested),
        put_aside=None,
    )
