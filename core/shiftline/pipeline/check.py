"""The checks of a change that was built, and whose fault it is when they fail."""

import math

from shiftline.boundary.change import Change
from shiftline.boundary.mirror import branch_of
from shiftline.errors import Interrupted
from shiftline.evidence.checks import deserves_a_second_run, failures, flaky_checks, run_checks
from shiftline.evidence.pushing import holds_a_secret, unpushed
from shiftline.journal.causes import YOURS
from shiftline.journal.events import LINE, OPERATOR, BaseChecked, Built, Checked, Event, Pushed, RequestOpened, SentBack
from shiftline.journal.evidence import CheckResult
from shiftline.lifecycle import transitions
from shiftline.merging.base_health import RECENT_SECONDS, REPAIR, check_base
from shiftline.merging.changes import commit_onto, rebuilt, replace_branch
from shiftline.pipeline.dispute import failed_checks, open_disputes
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage
from shiftline.vault.tickets import Ticket


class Check(Stage):
    def done(self, progress: Progress) -> bool:
        return progress.checked is not None

    def run(self, job: Job, progress: Progress) -> list[Event]:
        built = progress.built
        assert built
        ticket = job.ticket()
        change = job.change(progress)
        if built.by != OPERATOR and (
            better := _onto_fixed_base(job, change) or _without_secret_history(job, ticket, change)
        ):
            replace_branch(job.checkouts, job.id, better.head)
            return [rebuilt(built, better)]
        checked = _run_checks(job, ticket, change)
        if not failures(checked.results):
            return [checked]
        base_may_be_at_fault = any(not (result.passed or result.criterion) for result in checked.results)
        if base_may_be_at_fault and base_in_the_way(job, ticket, job.checkouts.mirror.fetch_base(), RECENT_SECONDS):
            raise Interrupted("the base is red, which costs the ticket no attempt")
        if open_disputes(job, ticket, built, checked):
            return [checked]
        sent_back = failed_checks(job, checked)
        if built.by != OPERATOR:
            return [checked, sent_back]
        _ask_operator(job, ticket, change, sent_back)
        return []


def base_in_the_way(job: Job, ticket: Ticket, base: str, within: float = math.inf) -> list[CheckResult]:
    """The base's results if it is red, unless this ticket is to repair it."""
    checked = check_base(job.lanes, job.checkouts, base, job.check, job.cancelled, within=within)
    return checked.results if checked.red and REPAIR not in ticket.card.labels else []


def _run_checks(job: Job, ticket: Ticket, change: Change) -> Checked:
    """Checks that fail on a commit for the first time are run once more."""
    earlier = [event.results for event in job.journal.events(Checked, ticket=job.id) if event.commit == change.head]
    setup = job.setup_for(change.base)
    results = run_checks(job.checkouts, change.head, setup, ticket.criteria, job.check, job.cancelled)
    if not earlier and deserves_a_second_run(results, job.checkouts.config):
        earlier = [results]
        results = run_checks(job.checkouts, change.head, setup, ticket.criteria, job.check, job.cancelled)
    return Checked(ticket=job.id, commit=change.head, results=results, flaky=flaky_checks(results, *earlier))


def _ask_operator(job: Job, ticket: Ticket, change: Change, sent_back: SentBack) -> None:
    """No agent writes over commits that the operator may still be working on."""
    title = f"With your commits on {branch_of(job.id)}, {sent_back.headline}."
    detail = f"Commit to the branch again, and it is checked again.\n\n{sent_back.detail}"
    request = RequestOpened(
        ticket=job.id, kind="failure", cause=f"{YOURS}{job.id}:{change.head}", title=title, detail=detail
    )
    job.lanes.move(ticket.card, transitions.BLOCKED, LINE, title, opens=request, sent_back=sent_back)


def _onto_fixed_base(job: Job, change: Change) -> Change | None:
    """Work that waited for a red base is checked on the base as it is now."""
    mirror = job.checkouts.mirror
    built_at = job.journal.entries([Built], ticket=job.id, last=1)[0].seq
    if not any(event.red for event in job.journal.events(BaseChecked, after=built_at)):
        return None
    base = job.foundation()
    if mirror.git.is_ancestor(base, change.head) and mirror.git.is_ancestor(change.base, base):
        return None
    tree, conflicts = change.applied_to(mirror, base)
    if conflicts or not mirror.changes(base, tree):
        return None
    if not mirror.git.is_ancestor(change.base, base):
        return commit_onto(job.checkouts, job.ticket(), tree, base)
    subject = mirror.commits.chore_subject(job.id, f"merge {job.checkouts.config.product.base}")
    return Change(base, mirror.commits.create(tree, [change.head, base], subject))


def _without_secret_history(job: Job, ticket: Ticket, change: Change) -> Change | None:
    """A secret that was taken out again would still be pushed, in an earlier commit. Those commits become one."""
    mirror = job.checkouts.mirror
    last = job.journal.latest(Pushed, job.id)
    known = (mirror.git.resolve(f"refs/theirs/{job.id}"), last.commit if last else None)
    pushed = [commit for commit in known if commit and mirror.git.is_ancestor(commit, change.head)]
    earlier = [commit for commit in unpushed(mirror, change.head, [*pushed, change.base]) if commit != change.head]
    if not any(holds_a_secret(mirror, commit) for commit in earlier):
        return None
    parents = mirror.git("merge-base", "--independent", *pushed, change.base).split()
    message = f"{mirror.commits.subject(ticket.card)}\n\n{ticket.trailers}"
    return Change(change.base, mirror.commits.create(f"{change.head}^{{tree}}", parents, message))
