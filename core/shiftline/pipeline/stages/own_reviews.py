"""The runs of the operator's own reviewers, on a change that the line's reviewer has let through.

Each call runs one of them, so that a restart loses no review. Their objections go back together after the last, so that
they cost one round of rework.
"""

from shiftline.agents.catalog import tool_names
from shiftline.context.assembly import DIFF_TOKENS, REPORT_TOKENS, finding_text
from shiftline.context.blocks import Block
from shiftline.errors import ShiftlineError
from shiftline.evidence.own_reviews import is_current, unreviewed
from shiftline.evidence.rules.verdicts import touched_by
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Event, RunEnded, SentBack
from shiftline.journal.evidence import Finding
from shiftline.journal.results.own_reviews import OwnReview, OwnReviewed
from shiftline.journal.results.review import Reviewed
from shiftline.log import ignoring
from shiftline.pipeline.agent_run import unfinished_run
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.pipeline.stages.review import run_review
from shiftline.repo.change import Change
from shiftline.repo.diff import as_patch, read_change
from shiftline.vault.agents import read_agent
from shiftline.vault.reviewers import OwnReviewer, own_reviewers

_TASK = """Another reviewer has judged this change as a whole. Judge only what your instructions name. `<diff>` has \
the files that are yours to review, and `<other_diff>` the rest. Then call `submit_review`:

- `rework` only for a defect in the change that you can point to and that should stop the merge. Each finding names \
the file, the line and what goes wrong. Give it a `check` if a command can show the defect.
- `pass` otherwise. A finding or a risk makes the operator read the change, so add only those that they should know of.
"""


class OwnReviews(Stage):
    settings = AGENT_SETTINGS

    def done(self, progress: Progress) -> bool:
        return False

    def applies(self, job: Job, progress: Progress) -> bool:
        return any(not is_current(reviewer, _so_far(progress)) for reviewer in _needed(job, progress))

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        needed = _needed(job, progress)
        kept = [review for review in _so_far(progress) if any(is_current(one, [review]) for one in needed)]
        pending = [reviewer for reviewer in needed if not is_current(reviewer, kept)]
        if not pending:
            return []
        ended, review, fixed = _review(job, progress, pending[0])
        reviews = [*kept, review]
        events = [*ended, OwnReviewed(ticket=job.id, commit=progress.built.commit, reviews=reviews, fixed=fixed)]
        objecting = [review for review in reviews if review.verdict == "rework"]
        if pending[1:] or not objecting or progress.built.by == OPERATOR:
            return events
        names = " and ".join(f"the {review.reviewer}" for review in objecting)
        headline = f"{names} {'ask' if objecting[1:] else 'asks'} for changes"
        detail = "\n\n".join(
            "\n".join([f"The {review.reviewer} finds:", *map(finding_text, review.findings)]) for review in objecting
        )
        return [*events, SentBack(ticket=job.id, by=objecting[0].reviewer, headline=headline, detail=detail)]

    def result(self, job: Job, progress: Progress) -> OwnReviewed | None:
        done = {review.note: review for review in _so_far(progress)}
        reviews = [
            done[one.note] if is_current(one, _so_far(progress)) else unreviewed(one, "its note is new", None)
            for one in _needed(job, progress)
        ]
        reviews = [review.model_copy(update={"usd": _cost(job, review)}) for review in reviews]
        return OwnReviewed(ticket=job.id, commit=job.change(progress).head, reviews=reviews) if reviews else None


def _so_far(progress: Progress) -> list[OwnReview]:
    found = progress.find(OwnReviewed)
    return found.reviews if found else []


def _needed(job: Job, progress: Progress) -> list[OwnReviewer]:
    """A reviewer with a standing finding or risk stays, so that moving the code out of its paths does not evade it."""
    if not (reviewers := own_reviewers(job.vault)):
        return []
    touched = touched_by(job.mirror, job.change(progress))
    involved = {note for note, (_, last) in progress.history.own_reviews.items() if last.findings or last.risks}
    involved |= {review.note for review in _so_far(progress) if review.verdict != "unreviewed"}
    return [reviewer for reviewer in reviewers if reviewer.note in involved or reviewer.reads(touched)]


def _review(job: Job, progress: Progress, reviewer: OwnReviewer) -> tuple[list[RunEnded], OwnReview, list[Finding]]:
    """The end of the reviewer's run if it had one, its review, and the earlier findings that it closed."""
    role, change = reviewer.role, job.change(progress)
    commit, last = progress.history.own_reviews.get(reviewer.note, ("", None))
    if problem := reviewer.problem or _problem_in(job, reviewer):
        return [], unreviewed(reviewer, problem, last), []
    earlier = Reviewed(commit=commit, verdict=last.verdict, findings=last.findings, risks=last.risks) if last else None
    ended, reviewed, _ = run_review(
        job, progress, role, _diffs(job, change, reviewer), earlier, _run_to_resume(job, change, reviewer)
    )
    review = OwnReview(
        reviewer=role.name,
        note=reviewer.note,
        key=reviewer.key,
        verdict=reviewed.verdict,
        problem="its run gave no valid review" if reviewed.verdict == "unreviewed" else "",
        findings=[finding.model_copy(update={"by": role.name}) for finding in reviewed.findings],
        risks=reviewed.risks,
    )
    return [ended], review, reviewed.fixed


def _problem_in(job: Job, reviewer: OwnReviewer) -> str:
    try:
        agent = read_agent(job.vault, reviewer.role)
        tool_names(agent)
        agent.ladder(job.config)
    except ShiftlineError as error:
        return str(error)
    return ""


def _run_to_resume(job: Job, change: Change, reviewer: OwnReviewer) -> views.Run | None:
    """A run keeps the instructions that it began with, so one from before an edit of the note is not resumed."""
    run = unfinished_run(job, job.ticket(), reviewer.role, change.head)
    with ignoring(OSError, doing=f"look at {reviewer.note}"):
        if run and run.started > (job.vault.root / reviewer.note).stat().st_ctime:
            return run
    return None


def _diffs(job: Job, change: Change, reviewer: OwnReviewer) -> list[Block]:
    files = read_change(job.mirror.git, change.base, change.head)
    own = [file for file in files if reviewer.reads(file.paths)] or files
    return [
        Block("task", _TASK),
        Block("diff", as_patch(own), DIFF_TOKENS),
        Block("other_diff", as_patch([file for file in files if file not in own]), REPORT_TOKENS),
    ]


def _cost(job: Job, review: OwnReview) -> float:
    runs = views.runs(job.journal, ticket=job.id, agent=review.reviewer)
    return sum(views.spend(job.journal, run=run.id).usd for run in runs)
