"""Settling a failed criterion that the developer disputes, without building the change again.

The planner may replace a criterion that it wrote. Any other, or one that is disputed too often, goes to the operator.
"""

import hashlib
from dataclasses import dataclass

from shiftline.agents.handoffs.spec import SubmitRevision, as_criteria
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import NeedsOperator
from shiftline.checks.running import MAX_FAILURE_CHARS, check_report
from shiftline.context.assembly import REPORT_TOKENS
from shiftline.context.blocks import Block
from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Event, RequestOpened, SentBack, SpecWritten
from shiftline.journal.evidence import Objection, failures
from shiftline.journal.results.check import Checked
from shiftline.journal.results.settle_disputes import SettledCriteria
from shiftline.pipeline.agent_run import Assignment, unfinished_run
from shiftline.pipeline.criteria_trial import Trial, refuse_useless_commands
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.requests.criteria import replace_criteria
from shiftline.requests.types.criterion import DoubtedCriterion
from shiftline.roles import PLANNER
from shiftline.sandbox.process import clip
from shiftline.trees.clean import clean_tree
from shiftline.vault.sections import Criterion
from shiftline.vault.tickets import Ticket

MAX_PLANNER_RULINGS = 2
_CARD_OUTPUT_CHARS = 1500
_TASK = (
    "The ticket is built, and your checkout holds the change. The developer disputes these criteria, which fail on it. "
    "Judge who is right. Then call `submit_spec` with only `criteria` and `reason`: repeat a criterion to keep it, or "
    "give one that replaces it. Fix a faulty command, but never ask for less than the ticket does."
)


@dataclass(frozen=True)
class Disputed:
    """A failed criterion that the developer disputes. `output` is what its command printed on the change."""

    criterion: Criterion
    objection: Objection
    output: str


class SettleDisputes(Stage):
    settings = AGENT_SETTINGS

    def done(self, progress: Progress) -> bool:
        return not failures(progress.result(Checked).results)

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        ticket = job.ticket()
        disputed = open_disputes(job, ticket, progress.built, progress.result(Checked))
        if not disputed:
            return [failed_checks(job, progress.result(Checked))]
        planned = planned_criteria(job)
        for_planner = [item for item in disputed if str(item.criterion) in planned]
        if for_planner and progress.history.rulings < MAX_PLANNER_RULINGS:
            return _ask_planner(job, ticket, progress, for_planner)
        raise NeedsOperator(_request(job, disputed[0], progress.built, is_planners=bool(for_planner)))

    def result(self, job: Job, progress: Progress) -> SettledCriteria:
        return SettledCriteria(
            unchecked=[criterion.text for criterion in job.ticket().criteria if not criterion.check],
            changed_criteria=[event.change for event in progress.history.criteria_changes if event.change.dispute],
        )


def open_disputes(job: Job, ticket: Ticket, built: Built, checked: Checked) -> list[Disputed]:
    """The developer's disputes of criteria that still fail and that the operator has not decided to keep."""
    failed = {result.command: result.output for result in checked.results if result.criterion and not result.passed}
    return [
        Disputed(criterion, objection, failed[objection.check])
        for objection in built.disputes
        for criterion in ticket.criteria
        if criterion.check == objection.check and objection.check in failed and not was_kept(job, objection.check)
    ]


def failed_checks(job: Job, checked: Checked, note: str = "") -> SentBack:
    detail = f"{note}\n\n{check_report(checked.results)}".strip()
    return SentBack(ticket=job.id, by=LINE, headline=failures(checked.results), detail=detail)


def planned_criteria(job: Job) -> set[str]:
    """The criteria that a planner wrote, as their lines. One that the operator has edited is no longer among them."""
    return {line for written in job.journal.events(SpecWritten, ticket=job.id) for line in written.criteria}


def criterion_request(job: Job, objection: Objection, title: str, detail: str) -> RequestOpened:
    cause = _cause(job, objection.check)
    return DoubtedCriterion(ticket=job.id, cause=cause, title=title, detail=detail, objection=objection)


def was_kept(job: Job, check: str) -> bool:
    return any(request.verdict == "rejected" for request in views.requests(job.journal, cause=_cause(job, check)))


def _cause(job: Job, check: str) -> str:
    return f"criterion:{job.id}:{hashlib.sha256(check.encode()).hexdigest()[:16]}"


def _request(job: Job, item: Disputed, built: Built, *, is_planners: bool) -> RequestOpened:
    title = "The developer disputes a criterion of yours."
    if is_planners:
        title = "The developer and the planner cannot agree on a criterion."
    detail = (
        f"{item.criterion}\n\nThe developer says: {item.objection.reason}\n\n"
        f"On the change, it prints:\n{clip(item.output, _CARD_OUTPUT_CHARS)}"
    )
    request = criterion_request(job, item.objection, title, detail)
    return request.model_copy(update={"base": built.base, "commit": built.commit})


def _ask_planner(job: Job, ticket: Ticket, progress: Progress, disputed: list[Disputed]) -> list[Event]:
    change = job.change(progress)
    at_issue = list(dict.fromkeys(item.criterion for item in disputed))
    others = [criterion for criterion in ticket.criteria if criterion not in at_issue]

    def accept(revision: SubmitRevision, run: AgentRun) -> SubmitRevision:
        new = [criterion for criterion in as_criteria(revision.criteria) if criterion not in ticket.criteria]
        refuse_useless_commands(run, new)
        trial = Trial(job, run.transcript, change.base, new, others, ticket.card.files)
        trial.demand_sound_criteria(
            may_all_pass="unproven" in ticket.flags or not job.kinds(change).needs_a_failing_test
        )
        return revision

    unfinished = unfinished_run(job, ticket, PLANNER, change.head)
    assignment = Assignment(job, ticket, PLANNER, change.base, unfinished, change.head)
    with clean_tree(job.trees, change.head, job.setup_for(change.base), job.cancelled, reuse_build=True) as tree:
        revision, ended = assignment.run(tree, _goal(disputed), SubmitRevision, accept)

    given = [criterion.redacted(job.trees.secrets) for criterion in as_criteria(revision.criteria)]
    removed = [criterion for criterion in at_issue if criterion.check not in {new.check for new in given}]
    if not removed:
        sent_back = failed_checks(
            job, progress.result(Checked), f"The planner keeps what you disputed. {revision.reason}"
        )
        return [ended, sent_back.model_copy(update={"by": PLANNER.name})]
    staying = {criterion.check or criterion.text for criterion in ticket.criteria if criterion not in removed}
    added = [criterion for criterion in given if (criterion.check or criterion.text) not in staying]
    reasons = " ".join(dict.fromkeys(item.objection.reason for item in disputed if item.criterion in removed))
    with job.vault.locked():
        current = job.ticket()
        if current.digest != ticket.digest:
            raise Interrupted("the ticket was edited while a dispute was being settled")
        job.journal.append(ended, SpecWritten(ticket=job.id, spec="", criteria=list(map(str, added))))
        replace_criteria(job.vault, job.journal, current, removed, added, PLANNER.name, reasons)
    return []


def _goal(disputed: list[Disputed]) -> list[Block]:
    cases = [
        f"Criterion: {item.criterion}\nThe developer says: {item.objection.reason}\n"
        f"Its output on the change:\n{clip(item.output, MAX_FAILURE_CHARS)}"
        for item in disputed
    ]
    return [Block("disputed", "\n\n".join([_TASK, *cases]), REPORT_TOKENS)]
