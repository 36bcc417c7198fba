"""The `building` lane: develop, check, review, and go round again a bounded number of times."""

from shiftline.agents.handoffs import SubmitReview, SubmitWork
from shiftline.agents.stops import GaveUp
from shiftline.boundary.process import clip
from shiftline.boundary.workspace import discard_workspace, find_workspace, open_workspace
from shiftline.context.assembly import MAX_DIFF_CHARS, Block, check_report, file_list
from shiftline.engine.job import Job
from shiftline.engine.progress import Progress, progress_of
from shiftline.engine.publish import publish
from shiftline.engine.runs import Assignment, unfinished_run
from shiftline.errors import SharedFailure
from shiftline.evidence.checks import failures, run_checks
from shiftline.evidence.criteria import criteria_problems
from shiftline.gate.causes import RED
from shiftline.gate.merge import TICKET_CHANGED
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Checked, CheckResult, Event, Reviewed, RunEnded, SentBack
from shiftline.vault.tickets import Ticket


def build(job: Job) -> None:
    """Each step reads where the ticket stands from the journal and records its result there."""
    while not job.superseded():
        job.check()
        ticket, now = job.ticket(), progress_of(job.journal, job.id)
        events: list[Event] = []
        if now.built is None:
            events = _develop(job, ticket, now)
        elif now.built.digest != ticket.digest:
            events = [SentBack(ticket=job.id, by=OPERATOR, headline=TICKET_CHANGED)]
        elif now.checked is None:
            events = _onto_mended_base(job, now.built) or _check(job, ticket, now.built.commit)
        elif now.reviewed is None:
            events = _review(job, ticket, now.checked)
        else:
            publish(job, ticket, now.built, now.checked, now.reviewed)
        with job.journal.transaction():
            if not job.superseded():
                job.journal.append(*events)


def _develop(job: Job, ticket: Ticket, now: Progress) -> list[Event]:
    trees, back = job.trees, now.sent_back
    if back and now.attempts >= trees.config.budget.attempts:
        raise GaveUp(f"After {now.attempts} attempt{'s' * (now.attempts != 1)}, {back.headline}.", back.detail)
    earlier = unfinished_run(job, ticket, "developer") if find_workspace(trees, job.id) else None
    base = earlier.base if earlier else trees.mirror.fetch_base()
    workspace = open_workspace(trees, job.id, base, job.setup_for(base), job.cancelled)
    tip = trees.mirror.tip(job.id)
    if not (earlier or tip):
        problems = criteria_problems(trees.sandbox, workspace.tree, ticket.criteria, ticket.card.files)
        if problems:
            advice = f"A criterion that ends in `code` is run as a command. Edit {job.card.path}."
            raise GaveUp("A criterion cannot be checked.", "\n".join([*problems, advice]))
    goal = [file_list(trees.mirror.listing(base))]
    if tip:
        changed = ", ".join(change.path for change in trees.mirror.changes(trees.mirror.fork_point(tip), tip)[:100])
        goal.append(Block("earlier_work", f"Your workspace already holds changes to: {changed}\n{now.last_summary}"))
    if back:
        goal.append(Block("sent_back", f"{back.headline}\n\n{back.detail}"))
    subject = f"{job.id}: {ticket.card.title}"
    (work, commit), ended = Assignment(job, ticket, "developer", base, earlier).run(
        workspace.tree, goal, SubmitWork, lambda work, _: (work, work.accepted_commit(workspace, subject))
    )
    return [ended, Built(ticket=job.id, commit=commit, digest=ticket.digest, summary=work.summary, remaining=work.left)]


def _onto_mended_base(job: Job, built: Built) -> list[Event]:
    """Work that waited for a red base is checked on the base as it now is."""
    mirror = job.trees.mirror
    if not any(one.verdict for one in views.requests(job.journal, cause=f"{RED}{mirror.fork_point(built.commit)}")):
        return []
    base = mirror.fetch_base()
    tree, conflicts = mirror.merge_tree(built.commit, base)
    if conflicts or mirror.git.is_ancestor(base, built.commit) or not mirror.changes(base, tree):
        return []
    merged = mirror.commit(tree, [built.commit, base], f"{job.id}: merge {job.trees.config.product.base}")
    discard_workspace(job.trees, job.id)
    mirror.keep(job.id, merged)
    return [built.model_copy(update={"commit": merged})]


def _check(job: Job, ticket: Ticket, commit: str) -> list[Event]:
    setup = job.setup_for(job.trees.mirror.fork_point(commit))
    results = run_checks(job.trees, commit, setup, ticket.criteria, job.check, job.cancelled)
    events: list[Event] = [Checked(ticket=job.id, commit=commit, results=results)]
    if failed := failures(results):
        _blame_the_base(job, job.trees.mirror.fork_point(commit), results)
        events.append(SentBack(ticket=job.id, by=LINE, headline=failed, detail=check_report(results)))
    return events


def _blame_the_base(job: Job, base: str, results: list[CheckResult]) -> None:
    """A check that fails without the change too makes one request for all tickets, and costs them no attempt."""
    red, cause = {result.command for result in results if not (result.passed or result.criterion)}, f"{RED}{base}"
    if not red or any(request.verdict for request in views.requests(job.journal, cause=cause)):
        return
    known = next((event for event in job.journal.events(Checked, last=50) if event.commit == base), None)
    if known is None or not red <= {result.command for result in known.results}:
        known = Checked(commit=base, results=run_checks(job.trees, base, base, [], job.check, job.cancelled))
        job.journal.append(known)
    if shared := [result for result in known.results if result.command in red and not result.passed]:
        title = f"On {job.trees.config.product.base} itself ({base[:7]}), {failures(shared)}."
        raise SharedFailure(cause, title, f"Mend it, and then approve this.\n\n{check_report(shared)}")


def _review(job: Job, ticket: Ticket, checked: Checked) -> list[Event]:
    mirror, commit = job.trees.mirror, checked.commit
    base = mirror.fork_point(commit)
    goal = [
        Block("diff", clip(mirror.diff(base, commit), MAX_DIFF_CHARS)),
        Block("checks", check_report(checked.results)),
    ]
    earlier = unfinished_run(job, ticket, "reviewer")
    assignment = Assignment(job, ticket, "reviewer", commit, earlier if earlier and earlier.base == commit else None)
    try:
        with job.trees.clean(commit, job.setup_for(base), job.cancelled) as tree:
            (verdict, findings), ended = assignment.run(
                tree,
                goal,
                SubmitReview,
                lambda review, _: (review.verdict, review.accepted_findings(mirror, base, commit)),
            )
    except GaveUp as error:
        run = views.runs(job.journal, ticket=job.id, last=1)[0]
        failed = RunEnded(ticket=job.id, run=run.id, outcome="failed", reason=str(error))
        return [failed, Reviewed(ticket=job.id, commit=commit, verdict="unreviewed")]
    events: list[Event] = [ended, Reviewed(ticket=job.id, commit=commit, verdict=verdict, findings=findings)]
    if verdict == "rework":
        detail = "\n".join(map(str, findings))
        events.append(SentBack(ticket=job.id, by="reviewer", headline="the reviewer asks for changes", detail=detail))
    return events
