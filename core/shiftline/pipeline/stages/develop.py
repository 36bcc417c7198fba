"""The developer's run, which ends in a commit."""

from functools import partial

from shiftline.agents.handoffs.work import SubmitWork
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, LookAgain, NeedsOperator
from shiftline.checks.criteria import missing_program, shell_problem
from shiftline.config.globs import within
from shiftline.context.transcript import Transcript
from shiftline.errors import ShiftlineError
from shiftline.evidence.repeats import rejected_as
from shiftline.evidence.rules.verdicts import touched_by
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Event, ImagesUnseen
from shiftline.journal.evidence import CHANGE_KINDS, Objection, failures
from shiftline.journal.pages import UnseenImage
from shiftline.journal.results.check import Checked
from shiftline.journal.results.check_rules import RulesChecked
from shiftline.journal.results.develop import Work
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket
from shiftline.log import ignoring
from shiftline.memory.rule_notes import in_force
from shiftline.merging.changes import change_ending_at
from shiftline.pipeline.agent_run import Assignment, unfinished_run
from shiftline.pipeline.attached_rules import show_further_rules
from shiftline.pipeline.escalation import after_rework
from shiftline.pipeline.ignored_files import ignored_files
from shiftline.pipeline.job import Job
from shiftline.pipeline.packages import relock_unfinished_work
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.rework import earlier_hand_offs, whole_summary, work_so_far
from shiftline.pipeline.rewritten_base import carry_unfinished_work
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.pipeline.stages.check import base_in_the_way
from shiftline.pipeline.stages.settle_disputes import criterion_request, was_kept
from shiftline.pipeline.write_tests import tester_alongside
from shiftline.repo.change import Change
from shiftline.roles import DEVELOPER
from shiftline.trees.workspace import Workspace, find_workspace, open_workspace
from shiftline.vault.agents import OUTSIDE, read_agent
from shiftline.vault.tickets import Ticket


class Develop(Stage):
    settings = AGENT_SETTINGS

    def done(self, progress: Progress) -> bool:
        return progress.built is not None

    def run(self, job: Job, progress: Progress) -> list[Event]:
        ticket = job.ticket()
        built = job.journal.latest(Built, job.id) if progress.sent_back else None
        if built and (move := after_rework(job, ticket, read_agent(job.vault, DEVELOPER), built.base)):
            return [move]
        _enforce_attempts(job, progress)
        old_workspace = find_workspace(job.trees, job.id)
        unfinished = unfinished_run(job, ticket, DEVELOPER) if old_workspace else None
        base = unfinished.base if unfinished else job.foundation()
        to_redo = []
        if not unfinished:
            is_stacked = job.mirror.holds_unmerged_work(base)
            if red := base_in_the_way(job, ticket, job.mirror.fetch_base() if is_stacked else base):
                note = f"waits: on {job.config.product.base} itself, {failures(red)}"
                move_ticket(job.vault, job.journal, ticket.card, transitions.BASE_IS_RED, LINE, note)
                return []
            to_redo = carry_unfinished_work(job, ticket, base)
            relock_unfinished_work(job, ticket, base)
        built_on = _earlier_base(job)
        workspace = open_workspace(job.trees, job.id, base, job.setup_for(base), job.cancelled)
        shown = base
        goal = []
        if not (unfinished or progress.history.summary):
            _check_criteria(job, ticket, workspace)
        if built_on and not unfinished:
            shown = job.mirror.tip(job.id) or base
            with ignoring(ShiftlineError, doing=f"read the workspace of {job.id}"):
                shown = workspace.propose(f"{job.id}: work in progress")
                if shown != base or to_redo:
                    goal = work_so_far(workspace, shown, built_on, to_redo)
        goal += earlier_hand_offs(progress)
        accept = partial(_accept, job, ticket, progress, workspace)
        assignment = Assignment(job, ticket, DEVELOPER, base, unfinished)
        with tester_alongside(job, ticket, progress.history, base):
            built, ended = assignment.run(workspace.tree, goal, SubmitWork, accept, shown)
            job.record(ended, built)
        return []

    def result(self, job: Job, progress: Progress) -> Work:
        built = progress.built
        assert built
        models = [run.model for run in views.runs(job.journal, ticket=job.id)]
        rejected = rejected_as(job.journal, job.mirror, job.id, job.change(progress))
        return Work(
            by=built.by,
            outside=next((model.removeprefix(OUTSIDE) for model in models if model.startswith(OUTSIDE)), ""),
            summary=built.summary,
            remaining=built.remaining,
            unseen_images=_unseen_images(job),
            rejected_as=rejected.id if rejected else "",
            left_out=[path for path in built.left_out if path not in job.mirror.listing(built.commit)],
            left_alone=_code_left_alone(job, job.change(progress)),
        )


def _code_left_alone(job: Job, change: Change) -> list[str]:
    """A developer must not escape the failing test by changing only the prose or the tests of a ticket about code."""
    if not set(job.kinds(change).names) <= {"dependency", "style", "translation", "tests", "docs"}:
        return []
    changed = job.kinds(change).paths(*CHANGE_KINDS)
    named = (pattern for pattern in job.ticket().card.files if not pattern.startswith("!"))
    idle = (pattern for pattern in named if not any(within([pattern], [path]) for path in changed))
    return [pattern for pattern in idle if job.planned_kinds(change.base, [pattern]).changes_code]


def _accept(
    job: Job, ticket: Ticket, progress: Progress, workspace: Workspace, work: SubmitWork, run: AgentRun
) -> Built:
    transcript = run.transcript
    # Recorded first, so that it is not lost with a hand-off that is refused.
    if work.left is not None:
        transcript.append({"remaining": work.left})
    current = job.ticket()
    shown_tests = [result.test for result in progress.history.sent_tests]
    rules = in_force(job.vault, for_agents=True) if work.disputes else []
    disputes = work.accepted_disputes(current.criteria, shown_tests, rules)

    def look_at(commit: str) -> None:
        show_further_rules(job, run, touched_by(job.mirror, Change(workspace.base, commit)))
        _tell_once(job, current, workspace, transcript, commit)

    commit = work.accepted_commit(workspace, job.mirror.commits.subject(ticket.card), current.trailers, look_at)
    if transcript.last("outside"):
        disputes = _implied_disputes(job, commit, work.summary)
        # These disputes count only for the tests that still fail.
        disputes += [Objection(check=test.check, reason=work.summary) for test in dict.fromkeys(shown_tests)]
    return Built(
        ticket=job.id,
        commit=commit,
        base=workspace.base,
        # An edit of the ticket that the developer was told of is part of what it built.
        digest=transcript.last("digest", ticket.digest),
        summary=whole_summary(progress.history, work),
        remaining=transcript.last("remaining", progress.history.remaining),
        disputes=disputes,
        left_out=transcript.last("left_out", []),
    )


def _tell_once(job: Job, ticket: Ticket, workspace: Workspace, transcript: Transcript, commit: str) -> None:
    """Warn the developer of ignored files or a rejected change. If it insists, the change gets a flag."""
    last = job.journal.latest(Built, job.id)
    ignored = ignored_files(workspace, commit, ticket.card.files, last.left_out if last else [], transcript)
    if ignored.needed != transcript.last("left_out", []):
        transcript.append({"left_out": ignored.needed})
    remarks = [str(ignored)] if ignored else []
    if earlier := rejected_as(job.journal, job.mirror, job.id, Change(workspace.base, commit)):
        remarks.append(
            f"This is the very change that the operator rejected as {earlier.id}. "
            "Change it. If it is right as it is, say why in the summary and hand it in again."
        )
    told = transcript.last("told", [])
    if news := [remark for remark in remarks if remark not in told]:
        transcript.append({"told": [*told, *news]})
        raise LookAgain("\n\n".join(news))


def _implied_disputes(job: Job, commit: str, closing_words: str) -> list[Objection]:
    """An outside agent has no `disputes`. Handing in the same work again disputes what it failed."""
    checked, ruled = job.journal.latest(Checked, job.id), job.journal.latest(RulesChecked, job.id)
    if not checked or checked.commit != commit:
        return []
    failed = [result.command for result in checked.results if result.criterion and not result.passed]
    if ruled and ruled.commit == commit:
        failed += [verdict.rule for verdict in ruled.rules if verdict.state == "broken"]
    return [Objection(check=check, reason=closing_words) for check in failed]


def _earlier_base(job: Job) -> str | None:
    """The base of the ticket's work so far, if there is any."""
    if workspace := find_workspace(job.trees, job.id):
        return workspace.base
    tip = job.mirror.tip(job.id)
    return change_ending_at(job.journal, job.mirror, job.id, tip).base if tip else None


def _enforce_attempts(job: Job, progress: Progress) -> None:
    if progress.sent_back and progress.attempts >= job.config.budget.attempts:
        attempts = "1 attempt" if progress.attempts == 1 else f"{progress.attempts} attempts"
        raise GaveUp(f"After {attempts}, {progress.sent_back.headline}.", progress.sent_back.detail)


def _check_criteria(job: Job, ticket: Ticket, workspace: Workspace) -> None:
    """Ask the operator about any criterion whose command cannot work, before money is spent on the developer."""
    sandbox = job.trees.sandbox
    for criterion in ticket.criteria:
        check = criterion.check
        if not check or was_kept(job, check):
            continue
        problem = shell_problem(sandbox, workspace.tree, check)
        problem = problem or missing_program(sandbox, workspace.tree, check, ticket.card.files)
        if problem:
            detail = f"{criterion}\n\nA criterion that ends in `code` is run as a command. {problem}"
            objection = Objection(check=check, reason=problem)
            raise NeedsOperator(criterion_request(job, objection, "A criterion cannot be checked.", detail))


def _unseen_images(job: Job) -> list[UnseenImage]:
    """The ticket's images that the latest run of each agent was not shown."""
    runs = views.runs(job.journal, ticket=job.id, state="handed off")
    latest = {run.agent: run.id for run in runs}.values()
    events = [event for event in job.journal.events(ImagesUnseen, ticket=job.id) if event.run in latest]
    return list(dict.fromkeys(image for event in events for image in event.images))
