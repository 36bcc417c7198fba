"""The checks of a commit that was built, and whose fault it is when they fail."""

import math

from shiftline.boundary.mirror import branch_of
from shiftline.boundary.workspace import discard_workspace
from shiftline.context.assembly import check_report
from shiftline.engine.job import Job
from shiftline.errors import Interrupted
from shiftline.evidence.checks import changed_their_minds, deserves_a_second_run, failures, run_checks
from shiftline.evidence.pushing import holds_a_secret, unpushed
from shiftline.gate.base import RECENT_SECONDS, REPAIR, check_base
from shiftline.journal.causes import YOURS
from shiftline.journal.events import LINE, OPERATOR, BaseChecked, Built, Checked, Event, Pushed, RequestOpened, SentBack
from shiftline.journal.evidence import CheckResult
from shiftline.vault.tickets import Ticket


def base_in_the_way(job: Job, ticket: Ticket, base: str, within: float = math.inf) -> list[CheckResult]:
    """The base's results if it is red, unless this ticket is to repair it."""
    checked = check_base(job.lanes, job.trees, base, job.check, job.cancelled, within=within)
    return checked.results if checked.red and REPAIR not in ticket.card.labels else []


def check(job: Job, ticket: Ticket, built: Built) -> list[Event]:
    mirror, commit = job.trees.mirror, built.commit
    if built.by != OPERATOR and (
        better := _onto_mended_base(job, commit) or _without_secret_history(job, ticket, commit)
    ):
        discard_workspace(job.trees, job.id)
        mirror.keep(job.id, better)
        return [built.model_copy(update={"commit": better})]
    runs = [event.results for event in job.journal.events(Checked, ticket=job.id) if event.commit == commit]
    setup, tried_before = job.setup_for(mirror.fork_point(commit)), bool(runs)
    results = run_checks(job.trees, commit, setup, ticket.criteria, job.check, job.cancelled)
    if not tried_before and deserves_a_second_run(results, job.trees.config):
        runs, results = [results], run_checks(job.trees, commit, setup, ticket.criteria, job.check, job.cancelled)
    checked = Checked(ticket=job.id, commit=commit, results=results, flaky=changed_their_minds(results, *runs))
    if not (failed := failures(results)):
        return [checked]
    base_may_be_at_fault = any(not (result.passed or result.criterion) for result in results)
    if base_may_be_at_fault and base_in_the_way(job, ticket, mirror.fetch_base(), RECENT_SECONDS):
        raise Interrupted("the base is red, which costs the ticket no attempt")
    sent_back = SentBack(ticket=job.id, by=LINE, headline=failed, detail=check_report(results))
    if built.by != OPERATOR:
        return [checked, sent_back]
    # No agent writes over what the operator may still be working on.
    title = f"With your commits on {branch_of(job.id)}, {failed}."
    detail = f"Commit to the branch again, and it is checked again.\n\n{sent_back.detail}"
    request = RequestOpened(
        ticket=job.id, kind="failure", cause=f"{YOURS}{job.id}:{commit}", title=title, detail=detail
    )
    job.lanes.move(ticket.card, "blocked", LINE, title, opens=request, sent_back=sent_back)
    return []


def _onto_mended_base(job: Job, commit: str) -> str | None:
    """Work that waited for a red base is checked on the base as it now is."""
    mirror, built_at = job.trees.mirror, job.journal.entries([Built], ticket=job.id, last=1)[0].seq
    if not any(event.red for event in job.journal.events(BaseChecked, after=built_at)):
        return None
    base = mirror.fetch_base()
    tree, conflicts = mirror.merge_tree(commit, base)
    if conflicts or mirror.git.is_ancestor(base, commit) or not mirror.changes(base, tree):
        return None
    return mirror.commit(tree, [commit, base], f"{job.id}: merge {job.trees.config.product.base}")


def _without_secret_history(job: Job, ticket: Ticket, commit: str) -> str | None:
    """A secret that was taken out again would still be pushed, in an earlier commit. Those become one."""
    mirror = job.trees.mirror
    theirs, last = mirror.git.resolve(f"refs/theirs/{job.id}"), job.journal.latest(Pushed, job.id)
    pushed = [one for one in (theirs, last and last.commit) if one and mirror.git.is_ancestor(one, commit)]
    if not any(holds_a_secret(mirror, one) for one in unpushed(mirror, commit, pushed) if one != commit):
        return None
    parents = mirror.git("merge-base", "--independent", *pushed, mirror.fork_point(commit)).split()
    return mirror.commit(f"{commit}^{{tree}}", parents, f"{job.id}: {ticket.card.title}\n\n{ticket.trailers}")
