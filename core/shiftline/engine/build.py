"""The `building` lane: develop, check, review, examine, and go round again a bounded number of times."""

from contextlib import suppress

from shiftline.agents.handoffs import SubmitReview, SubmitWork
from shiftline.agents.stops import GaveUp
from shiftline.boundary.workspace import find_workspace, open_workspace
from shiftline.context.assembly import DIFF_TOKENS, REPORT_TOKENS, check_report
from shiftline.context.blocks import Block
from shiftline.engine.checking import base_in_the_way, check
from shiftline.engine.job import Job
from shiftline.engine.progress import Progress, progress_of
from shiftline.engine.publish import publish
from shiftline.engine.runs import Assignment, unfinished_run
from shiftline.errors import ShiftlineError
from shiftline.evidence.change import as_patch, read_change
from shiftline.evidence.checks import failures
from shiftline.evidence.criteria import criteria_problems
from shiftline.evidence.examination import Examination
from shiftline.evidence.flags import to_be_read
from shiftline.evidence.roles import Roles
from shiftline.gate.requests import TICKET_CHANGED
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Checked, Event, Examined, Reviewed, RunEnded, SentBack
from shiftline.models.client import Refused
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
            events = check(job, ticket, now.built)
        elif now.reviewed is None:
            events = _review(job, ticket, now.built, now.checked)
        elif now.examined is None:
            events = [_examine(job, ticket, now.checked)]
        else:
            publish(job, ticket, now.built, now.checked, now.reviewed, now.examined)
        with job.journal.transaction():
            if not job.superseded():
                job.journal.append(*events)


def _develop(job: Job, ticket: Ticket, now: Progress) -> list[Event]:
    trees, back = job.trees, now.sent_back
    if back and now.attempts >= trees.config.budget.attempts:
        raise GaveUp(f"After {now.attempts} attempt{'s' * (now.attempts != 1)}, {back.headline}.", back.detail)
    had_workspace = find_workspace(trees, job.id)
    earlier = unfinished_run(job, ticket, "developer") if had_workspace else None
    base = earlier.base if earlier else trees.mirror.fetch_base()
    if not earlier and (red := base_in_the_way(job, ticket, base)):
        job.lanes.move(ticket.card, "ready", LINE, f"waits: on {trees.config.product.base} itself, {failures(red)}")
        return []
    workspace = open_workspace(trees, job.id, base, job.setup_for(base), job.cancelled)
    tip = trees.mirror.tip(job.id)
    if not (earlier or tip):
        problems = criteria_problems(trees.sandbox, workspace.tree, ticket.criteria, ticket.card.files)
        if problems:
            advice = f"A criterion that ends in `code` is run as a command. Edit {job.card.path}."
            raise GaveUp("A criterion cannot be checked.", "\n".join([*problems, advice]))
    goal, shown = [], base
    if not earlier and (tip or had_workspace):
        with suppress(ShiftlineError):
            shown = workspace.propose(f"{job.id}: work in progress")
    if tip:
        changed = ", ".join(change.path for change in trees.mirror.changes(trees.mirror.fork_point(tip), tip)[:100])
        goal.append(Block("earlier_work", f"Your workspace already holds changes to: {changed}\n{now.last_summary}"))
    if back:
        goal.append(
            Block("sent_back", f"{back.headline}\n\n{back.detail}", None if back.by == OPERATOR else REPORT_TOKENS)
        )
    subject = f"{job.id}: {ticket.card.title}"
    (work, commit, digest), ended = Assignment(job, ticket, "developer", base, earlier).run(
        workspace.tree,
        goal,
        SubmitWork,
        # An edit of the ticket that the developer was told of is part of what it built.
        lambda work, bench: (
            work,
            work.accepted_commit(workspace, subject, job.ticket().trailers),
            bench.transcript.last("digest", ticket.digest),
        ),
        shown,
    )
    return [ended, Built(ticket=job.id, commit=commit, digest=digest, summary=work.summary, remaining=work.left)]


def _review(job: Job, ticket: Ticket, built: Built, checked: Checked) -> list[Event]:
    mirror, commit = job.trees.mirror, checked.commit
    base = mirror.fork_point(commit)
    files, roles = read_change(mirror.git, base, commit), Roles(mirror, base)
    readable = to_be_read(files, roles)
    goal = [
        Block("diff", as_patch(readable), DIFF_TOKENS),
        Block("generated_diff", as_patch([file for file in files if file not in readable]), REPORT_TOKENS // 3),
        Block("checks", check_report(checked.results), REPORT_TOKENS),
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
    except (GaveUp, Refused) as error:
        run = views.runs(job.journal, ticket=job.id, last=1)[0]
        failed = RunEnded(ticket=job.id, run=run.id, outcome="failed", reason=str(error))
        return [failed, Reviewed(ticket=job.id, commit=commit, verdict="unreviewed")]
    events: list[Event] = [ended, Reviewed(ticket=job.id, commit=commit, verdict=verdict, findings=findings)]
    if verdict == "rework" and built.by != OPERATOR:
        detail = "\n".join(map(str, findings))
        events.append(SentBack(ticket=job.id, by="reviewer", headline="the reviewer asks for changes", detail=detail))
    return events


def _examine(job: Job, ticket: Ticket, checked: Checked) -> Examined:
    base = job.trees.mirror.fork_point(checked.commit)
    setup = job.setup_for(base)
    return Examination(job.trees, base, checked, setup, ticket.criteria, job.check, job.cancelled).carry_out()
