"""A change that has passed goes to the product as a branch, and to the operator as a merge request."""

from shiftline.agents.stops import GaveUp
from shiftline.boundary.mirror import branch_of
from shiftline.boundary.workspace import discard_workspace
from shiftline.engine.job import Job
from shiftline.engine.preview import see_preview, turn_on_stage
from shiftline.engine.progress import progress_of
from shiftline.evidence.flags import flags, touches_ci
from shiftline.evidence.live import staging_files
from shiftline.gate.landing import checkout_of
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Checked, Evidence, Pushed, RequestOpened, Reviewed, SentBack, Sighting
from shiftline.memory.decisions import label
from shiftline.memory.recall import decisions_in
from shiftline.vault.tickets import Ticket

MAX_SLICES = 4


def publish(job: Job, ticket: Ticket, built: Built, checked: Checked, reviewed: Reviewed) -> None:
    mirror, commit = job.trees.mirror, built.commit
    base = mirror.fork_point(commit)
    files = mirror.changes(base, commit)
    theirs = mirror.fetch_branch(job.id)
    if theirs and not mirror.git.is_ancestor(theirs, commit):
        return _take_in(job, built, theirs)
    paths, live = [file.path for file in files], []
    held = "it touches CI" if touches_ci(paths) else ""
    if theirs != commit and (checkout := checkout_of(mirror, branch_of(job.id))):
        held = f"you have the branch checked out in {checkout.folder}"
    pushed, deploys = not held, staging_files(job.trees, paths)
    if pushed:
        with turn_on_stage(job):
            mirror.push(commit, branch_of(job.id), expected=theirs)
            job.journal.append(Pushed(ticket=job.id, commit=commit))
            live = [] if deploys else see_preview(job, ticket, commit, base)
    if failed := next((seen for seen in live if not seen.passed), None):
        job.ticket()
        return job.journal.append(SentBack(ticket=job.id, by=LINE, headline=failed.text, detail=failed.detail))
    if (deploys or not pushed) and (job.trees.config.live.staging or job.trees.config.live.preview):
        why = f"it changes {deploys[0]}, which staging runs" if deploys else "it was not pushed"
        live = [Sighting(stage="preview", passed=False, text=f"not tried, since {why}")]
    spent = views.spend(job.journal, ticket=job.id)
    chain = decisions_in(job.lanes.vault).chain(ticket.card.decision) if ticket.card.decision else []
    evidence = Evidence(
        base=base,
        branch=branch_of(job.id),
        pushed=pushed,
        held=held,
        why="\n".join(f"{label(one)} {one.title}" for one in chain),
        into=mirror.product.base,
        files=files,
        checks=checked.results,
        live=live,
        unchecked=[criterion.text for criterion in ticket.criteria if not criterion.check],
        review="pass" if reviewed.verdict == "pass" else "unreviewed",
        findings=reviewed.findings,
        summary=built.summary,
        remaining=built.remaining,
        usd=spent.usd,
        turns=spent.calls,
        unpriced_calls=spent.unpriced_calls,
    )
    request = RequestOpened(
        ticket=job.id,
        kind="merge",
        cause=f"merge:{job.id}:{commit}",
        title=ticket.card.title,
        commit=commit,
        digest=ticket.digest,
        path=ticket.card.path,
        flags=flags(evidence, ticket.card.files, deploys),
        evidence=evidence,
    )
    with job.lanes.vault.locked():
        job.ticket()
        _slice(job, ticket, built.remaining)
        note = f"{len(files)} {'file' if len(files) == 1 else 'files'}, checks green"
        if back := progress_of(job.journal, job.id).sent_back:
            note += f" after rework ({back.headline})"
        job.lanes.move(ticket.card, "review", "developer", note, opens=request)


def _take_in(job: Job, built: Built, theirs: str) -> None:
    """Someone has committed to the ticket's branch. Their work is kept, and the whole is checked again."""
    mirror, branch = job.trees.mirror, branch_of(job.id)
    if not job.journal.latest(Pushed, job.id):
        raise GaveUp(f"The product already has a branch {branch} that is not the line's.", "Rename or delete it.")
    tree, conflicts = mirror.merge_tree(built.commit, theirs)
    if conflicts:
        raise GaveUp(
            f"{branch} has commits that conflict with the line's work.", f"In {', '.join(conflicts)}. Rename it."
        )
    merged = mirror.commit(tree, [built.commit, theirs], f"{job.id}: merge the commits made on {branch}")
    discard_workspace(job.trees, job.id)
    mirror.keep(job.id, merged)
    job.journal.append(built.model_copy(update={"commit": merged}))


def _slice(job: Job, ticket: Ticket, remaining: str) -> None:
    """What is left becomes the next slice. A slice that no longer says what is left is dropped."""
    board = job.lanes.vault.board()
    existing, earlier = board.next_slice(ticket.card), board.earlier_slices(ticket.card)
    if existing:
        if existing.lane != "idea" or (remaining and remaining in job.lanes.vault.ticket(existing).note.body):
            return
        job.lanes.move(existing, "dropped", LINE, f"the rework of {job.id} changed what is left")
    if remaining:
        first, number = earlier[-1] if earlier else ticket.card, len(earlier) + 2
        fields: dict[str, str | list[str]] = {
            "lane": "idea" if number <= MAX_SLICES else "backlog",
            "priority": ticket.card.priority,
            "after": [job.id],
            "continues": job.id,
            "decision": ticket.card.decision or "",
        }
        job.lanes.add(
            f"{first.title[:280]} (part {number})", f"Left over from {job.id}:\n\n{remaining}", fields, "developer"
        )
