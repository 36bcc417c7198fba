"""The one routine that checks a commit and puts it on the base branch. Merges and reverts both use it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from shiftline.checks.running import deserves_a_second_run, failed_setup, run_checks
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import LINE, Landing, LandingMissed, Posted
from shiftline.journal.evidence import CheckResult, failures
from shiftline.journal.results.check import Checked
from shiftline.journal.results.migration import Migrated
from shiftline.lifecycle.decision import Decision
from shiftline.log import ignoring
from shiftline.merging.base_branch import move_base
from shiftline.merging.base_health import record_base
from shiftline.merging.pages import PagesToLand, broken_pages
from shiftline.repo.change import Change
from shiftline.trees.installing import NeedsNetwork, SetupFailed
from shiftline.vault.sections import Criterion

_TRIES = 5


@dataclass(frozen=True)
class Candidate:
    """A commit on top of `base`, and how to check it. `passed` holds earlier results that make a new run needless."""

    base: str
    commit: str
    setup: str
    criteria: Sequence[Criterion] = ()
    passed: list[CheckResult] | None = None
    pages: PagesToLand = field(default_factory=PagesToLand)


class Landable(ABC):
    """An approved merge or revert. `check_and_land` calls these methods for the steps in which the two differ."""

    def __init__(self, approval: Decision) -> None:
        self.approval = approval
        self.request = approval.request
        self.vault = approval.vault
        self.journal = approval.journal
        self.trees = approval.trees
        self.mirror = approval.mirror

    @abstractmethod
    def candidate(self, base: str) -> Candidate | None:
        """The commit to land on `base`. None means that the request has been settled without one."""

    @abstractmethod
    def failed(self, candidate: Candidate, results: list[CheckResult]) -> None:
        """Settle the request, or raise, after the candidate has failed its checks."""

    @abstractmethod
    def landed(self, commit: str) -> None:
        """Record that `commit` is on the base, and close the request."""

    def waits_for_base(self, candidate: Candidate) -> bool:
        """Called after a failure. Returns True if the base itself fails, and the approval waits until it is green."""
        return False

    def on_top_of(self, first: Candidate, tip: str) -> Candidate | None:
        """The commit to land together with `first`, on top of `tip`. None if it must be landed alone."""
        return None

    def put_on_base(self, candidate: Candidate) -> str | None:
        """Returns the commit that the base branch now holds, or None if the branch had moved."""
        return candidate.commit if move_base(self.mirror, candidate.commit, candidate.base) else None


Batch = list[tuple[Landable, Candidate]]


def check_and_land(landable: Landable, followers: Sequence[Landable] = ()) -> None:
    """Check an approved change on the current base, and push it if it passes and its approval is still valid.

    `followers` are the approvals that come next. Those that can be are checked and pushed in the same batch, each as a
    commit of its own. Any that are left out stay decided, and are landed later.
    """
    approval = landable.approval
    mirror = approval.mirror
    tries = 0
    while tries < _TRIES:
        base = mirror.fetch_base()
        if commit := _landed_before_a_crash(approval, base):
            return landable.landed(commit)
        candidate = landable.candidate(base)
        if candidate is None:
            return None
        batch = _batch(landable, candidate, followers)
        try:
            results = _check(batch) if batch[1:] else candidate.passed or _check(batch)
        except NeedsNetwork as error:
            results = [failed_setup(approval.config, error)]
        except SetupFailed:
            if landable.waits_for_base(candidate):
                return None
            raise
        approval.confirm()
        if failures(results) and not batch[1:]:
            return landable.failed(candidate, results)
        # A batch that fails is halved until only the change that fails is left.
        standing = len(batch) // 2 if failures(results) else _begin_landing(batch)
        if standing < len(batch):
            followers = followers[: standing - 1]
        elif commit := _push(batch):
            _record_health(approval, batch[-1][1], commit, results)
            for member, own in batch:
                member.landed(own.commit if batch[1:] else commit)
            return None
        else:
            tries += 1
    raise ShiftlineError(f"{mirror.product.base} kept moving while the checks ran. Approve again.")


def _batch(landable: Landable, candidate: Candidate, followers: Sequence[Landable]) -> Batch:
    """`landable` with the followers up to the first that cannot join, so that changes land in order of approval."""
    batch = [(landable, candidate)]
    for follower in followers:
        is_begun = views.is_landing(follower.journal, follower.request)
        own = follower.on_top_of(candidate, batch[-1][1].commit) if not is_begun and _stands(follower) else None
        if own is None:
            break
        batch.append((follower, own))
    return batch


def _stands(follower: Landable) -> bool:
    """Whether a follower's approval still stands. If it does not, the reason is reported in its own turn."""
    with ignoring(ShiftlineError, Interrupted, doing=f"land {follower.request.id} with the others"):
        follower.approval.confirm()
        return True
    return False


def _landed_before_a_crash(approval: Decision, base: str) -> str | None:
    journal = approval.journal
    request = approval.request
    for landing in journal.events(Landing, ticket=request.ticket):
        if landing.request == request.id and approval.mirror.git.is_ancestor(landing.merge, base):
            return landing.merge
    if views.is_landing(journal, views.request(journal, request.id)):
        journal.append(LandingMissed(ticket=request.ticket, request=request.id))
    return None


def _check(batch: Batch) -> list[CheckResult]:
    """Run the checks, always on this machine. A single change that fails is run once more, in case a check is flaky."""
    landable, candidate = batch[-1]
    approval = landable.approval
    journal, trees, cancelled = approval.journal, approval.trees, approval.cancelled
    criteria = [criterion for _, own in batch for criterion in own.criteria]
    shown = [member.request.merge.evidence.find(Migrated) for member, _ in batch if member.request.merge]
    # The operator has accepted a failure of `seed` that the card showed.
    from_empty = not any(migrated and migrated.seed_failure for migrated in shown)

    def run() -> list[CheckResult]:
        results = run_checks(
            trees, candidate.commit, candidate.setup, criteria, cancelled=cancelled, locally=True, from_empty=from_empty
        )
        journal.append(
            *(Checked(ticket=member.request.ticket, commit=candidate.commit, results=results) for member, _ in batch)
        )
        return results

    results = first = run()
    if not batch[1:] and deserves_a_second_run(first, approval.config) and not failures(results := run()):
        text = f"before landing, {failures(first)} once, and then passed"
        journal.append(Posted(ticket=approval.request.ticket, sender=LINE, text=text))
    if failures(results):
        return results
    change = Change(candidate.base, candidate.commit)
    pages = [own.pages for _, own in batch]
    return [*results, *broken_pages(trees, change, candidate.setup, pages, cancelled)]


def _begin_landing(batch: Batch) -> int:
    """Record `Landing` events only if every approval is still valid. Returns how many leading ones are valid.

    After these events a move no longer voids a request, so no lock needs to be held during the push.
    """
    vault, journal = batch[0][0].vault, batch[0][0].journal
    standing = [batch[0], *takewhile(lambda pair: _stands(pair[0]), batch[1:])]
    with vault.locked(), journal.transaction():
        decided = list(takewhile(lambda pair: views.request(journal, pair[0].request.id).state == "decided", standing))
        if not decided:
            raise Interrupted("the request is void")
        for member, own in batch if len(decided) == len(batch) else ():
            journal.append(Landing(ticket=member.request.ticket, request=member.request.id, merge=own.commit))
    return len(decided)


def _push(batch: Batch) -> str | None:
    landable, candidate = batch[-1]
    journal = landable.journal
    request = landable.request
    missed = [LandingMissed(ticket=member.request.ticket, request=member.request.id) for member, _ in batch]
    try:
        commit = landable.put_on_base(candidate)
    except ShiftlineError:
        journal.append(*missed)
        raise
    if commit is None:
        journal.append(*missed)
    elif commit != candidate.commit:
        journal.append(Landing(ticket=request.ticket, request=request.id, merge=commit))
    return commit


def _record_health(approval: Decision, candidate: Candidate, commit: str, results: list[CheckResult]) -> None:
    """Record the results as the base's, unless a forge's merge commit has another tree than the one checked."""
    mirror = approval.mirror
    if commit != candidate.commit:
        mirror.fetch_base()
        if not mirror.git.resolve(commit) or mirror.changes(candidate.commit, commit):
            text = f"{mirror.product.base} moved as the forge merged, so its checks run before the next build"
            approval.journal.append(Posted(ticket=approval.request.ticket, sender=LINE, text=text))
            return
    record_base(approval.vault, approval.journal, approval.trees, commit, candidate.setup, results)
