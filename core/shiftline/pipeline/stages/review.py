"""The reviewer's run on a change that has passed its checks."""

from collections import Counter
from functools import partial

from shiftline.agents.handoffs.review import SubmitReview
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, LookAgain
from shiftline.checks.running import check_report
from shiftline.context.assembly import DIFF_TOKENS, REPORT_TOKENS, finding_text
from shiftline.context.blocks import Block
from shiftline.evidence.findings import reconcile, reproduce, tried_again
from shiftline.evidence.flags.sensitive.risks import standing_risks
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.readable import shown_to_reviewer
from shiftline.evidence.rules.verdicts import not_reviewed, touched_by
from shiftline.journal.events import OPERATOR, Event, RunEnded, SentBack
from shiftline.journal.evidence import Finding, Risk
from shiftline.journal.results.browse import Browsed
from shiftline.journal.results.check import Checked
from shiftline.journal.results.check_rules import RuleVerdict
from shiftline.journal.results.independent_tests import Tested
from shiftline.journal.results.review import Reviewed
from shiftline.journal.views import Run
from shiftline.memory.rule_notes import covering, in_force
from shiftline.models.failures import Refused
from shiftline.pipeline.agent_run import Assignment, failed_run, unfinished_run
from shiftline.pipeline.attached_rules import show_further_rules
from shiftline.pipeline.criteria_trial import refuse_useless_commands
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.pipeline.stages.browse import pages_report
from shiftline.pipeline.stages.compare_packages import PackagesCompared
from shiftline.repo.change import Change
from shiftline.repo.diff import as_patch, read_change
from shiftline.roles import REVIEWER, Role
from shiftline.trees.clean import clean_tree
from shiftline.vault.sections import Criterion

_EARLIER_ADVICE = (
    "These are about earlier versions of this change. Give in `fixed` the number of each that no longer applies. "
    "The others stay on the card, so repeat one only if it should stop the merge."
)
_CONTESTED_ADVICE = "The operator will see these tests, which may themselves be wrong."


class Review(Stage):
    records = Reviewed
    settings = AGENT_SETTINGS

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        change = job.change(progress)
        unfinished = unfinished_run(job, job.ticket(), REVIEWER, change.head)
        ended, reviewed, objects = run_review(
            job, progress, REVIEWER, _diffs(job, change), progress.history.review, unfinished
        )
        if not objects or progress.built.by == OPERATOR:
            return [ended, reviewed]
        detail = "\n".join(map(finding_text, reviewed.findings))
        return [
            ended,
            reviewed,
            SentBack(ticket=job.id, by=REVIEWER.name, headline="the reviewer asks for changes", detail=detail),
        ]

    def result(self, job: Job, progress: Progress) -> Reviewed:
        """The last review, with the findings that any of the ticket's reviews has closed."""
        return progress.result(Reviewed).model_copy(update={"fixed": list(progress.history.fixed)})


def run_review(
    job: Job, progress: Progress, role: Role, diffs: list[Block], last: Reviewed | None, unfinished: Run | None
) -> tuple[RunEnded, Reviewed, bool]:
    """Run one reviewer, whose previous review was `last`.

    Returns the end of its run, its review, and whether it objects to anything besides a broken rule. The stage for
    rules deals with those, since they can be disputed.
    """
    mirror, change = job.mirror, job.change(progress)
    earlier, fixed = tried_again(job.fresh_trees(change.base), change, last.findings if last else [])
    report = f"{check_report(progress.result(Checked).results)}\n{_independent_tests(progress.result(Tested))}"
    checks = Block("checks", report, REPORT_TOKENS)
    goal = [*diffs, checks, _contested(progress), _earlier_findings(earlier)]
    goal.append(Block("pages", pages_report(progress.result(Browsed).browsing), REPORT_TOKENS))
    if compared := progress.find(PackagesCompared):
        # The reviewer's diff leaves lock files out.
        lines = (f"{package} {package.doubt}".strip() for package in compared.report.changes)
        goal.append(Block("packages", "\n".join(lines), REPORT_TOKENS))
    assignment = Assignment(job, job.ticket(), role, change.base, unfinished, change.head)
    changed = [file.path for file in mirror.changes(last.commit, change.head)] if last and earlier else []
    files = read_change(mirror.git, change.base, change.head)
    # The risks of a hand-off that is refused count too.
    named: list[Risk] = []
    try:
        with clean_tree(job.trees, change.head, job.setup_for(change.base), job.cancelled, reuse_build=True) as tree:
            accept = partial(_accept, job, change, named)
            (review, new, verdicts), ended = assignment.run(tree, goal, SubmitReview, accept)
    except (GaveUp, Refused) as error:
        findings, _ = reconcile(earlier, [], [], changed)
        risks = standing_risks(mirror, last, named, files, change.head)
        unreviewed = Reviewed(
            ticket=job.id, commit=change.head, verdict="unreviewed", findings=findings, fixed=fixed, risks=risks
        )
        rules = covering(in_force(job.vault, for_agents=True), touched_by(mirror, change))
        unreviewed = unreviewed.model_copy(update={"rules": list(map(not_reviewed, rules))})
        return failed_run(job, role, error), unreviewed, False
    is_broken = any(verdict.state == "broken" for verdict in verdicts)
    stays = review.verdict == "pass" or (is_broken and all(given.rule for given in review.findings))
    if is_broken:
        review = review.model_copy(update={"verdict": "rework"})
    closed = [finding for number, finding in enumerate(earlier, 1) if number in review.fixed]
    if review.verdict == "pass" and last and last.verdict == "rework" and changed:
        # The reviewer has passed the work that answered its objections.
        closed = earlier
    findings, also_fixed = reconcile(earlier, new, closed, changed)
    reviewed = Reviewed(
        ticket=job.id,
        commit=change.head,
        verdict=review.verdict,
        findings=findings,
        fixed=[*fixed, *also_fixed],
        risks=standing_risks(mirror, last, named, files, change.head),
        rules=verdicts,
    )
    return ended, reviewed, not stays


def _accept(
    job: Job, change: Change, named: list[Risk], review: SubmitReview, run: AgentRun
) -> tuple[SubmitReview, list[Finding], list[RuleVerdict]]:
    named += review.accepted_risks(job.mirror, change)
    touched = touched_by(job.mirror, change)
    findings, verdicts = review.accepted(job.mirror, change, covering(show_further_rules(job, run, touched), touched))
    commands = [given.check or "" for given in review.findings]
    refuse_useless_commands(run, [Criterion("", command) for command in commands if command])
    fresh = job.fresh_trees(change.base)
    runs = {command: reproduce(fresh, change, command) for command in dict.fromkeys(filter(None, commands))}
    idle = [command for command, tried in runs.items() if not tried.reproduced]
    if idle and not run.transcript.last("shown_results"):
        run.transcript.append({"shown_results": True})
        outputs = "\n\n".join(f"{command}\n{runs[command].on_change.output}" for command in idle)
        raise LookAgain(
            f"These commands pass on the change, so they show no defect:\n\n{outputs}\n\n"
            "Make each exit non-zero while its defect is there, or drop the finding if it is wrong."
        )
    reproduced = [
        finding.model_copy(update={"reproduction": runs.get(command)})
        for finding, command in zip(findings, commands, strict=True)
    ]
    return review, reproduced, verdicts


def _earlier_findings(findings: list[Finding]) -> Block:
    numbered = (f"{number}. {finding_text(finding)}" for number, finding in enumerate(findings, 1))
    return Block("earlier_findings", "\n".join([*numbered, _EARLIER_ADVICE]) if findings else "", REPORT_TOKENS)


def _independent_tests(tested: Tested) -> str:
    states = Counter(result.state for result in tested.results)
    counts = ", ".join(f"{number} {state}" for state, number in states.items())
    return f"Independent tests: {counts or 'none ran'}."


def _contested(progress: Progress) -> Block:
    """The failing independent tests, for the reviewer. The developer's reasons for disputing them are left out."""
    results = progress.result(Tested).results
    failed = [
        f"{result.test.claim}\n{result.source}\n{result.message}" for result in results if result.state == "failed"
    ]
    return Block(
        "failing_independent_tests", "\n\n".join([*failed, _CONTESTED_ADVICE]) if failed else "", REPORT_TOKENS
    )


def _diffs(job: Job, change: Change) -> list[Block]:
    mirror = job.mirror
    files = read_change(mirror.git, change.base, change.head)
    readable = shown_to_reviewer(files, FileRoles(mirror, change.base))
    return [
        Block("diff", as_patch(readable), DIFF_TOKENS),
        Block("generated_diff", as_patch([file for file in files if file not in readable]), REPORT_TOKENS // 3),
    ]
