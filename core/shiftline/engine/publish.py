"""A change that has passed goes to the product as a branch, and to the operator as a merge request."""

from collections.abc import Sequence

from shiftline.agents.stops import GaveUp
from shiftline.boundary.mirror import branch_of
from shiftline.boundary.workspace import discard_workspace
from shiftline.engine.job import Job
from shiftline.engine.preview import see_preview, turn_on_stage
from shiftline.engine.progress import progress_of
from shiftline.evidence.change import read_change
from shiftline.evidence.flags import flags_of_diff, flags_of_runs, lines_to_read, ranked
from shiftline.evidence.pushing import reason_to_hold, surroundings
from shiftline.evidence.roles import Roles
from shiftline.gate.branches import spent
from shiftline.gate.landing import checkout_of
from shiftline.gate.rules import apply_rules
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Checked, Examined, Pushed, RequestOpened, Reviewed, SentBack
from shiftline.journal.evidence import Evidence, Sighting
from shiftline.memory.decisions import label
from shiftline.memory.recall import decisions_in
from shiftline.vault.agents import OUTSIDE
from shiftline.vault.tickets import Ticket

MAX_SLICES = 4


def publish(job: Job, ticket: Ticket, built: Built, checked: Checked, reviewed: Reviewed, examined: Examined) -> None:
    mirror, commit = job.trees.mirror, built.commit
    base, theirs = mirror.fork_point(commit), mirror.fetch_branch(job.id)
    is_ours = (pushed := job.journal.latest(Pushed, job.id)) and pushed.commit == theirs
    if theirs and not (is_ours or mirror.git.is_ancestor(theirs, commit) or spent(job.journal, job.id, theirs)):
        return _take_in(job, built, theirs)
    files, roles = read_change(mirror.git, base, commit), Roles(mirror, base)
    around, held = surroundings(job.trees, commit, files), reason_to_hold(job.trees, commit, theirs)
    if not held and theirs != commit and (checkout := checkout_of(mirror, branch_of(job.id))):
        held = f"you have the branch checked out in {checkout.folder}"
    live = _push(job, ticket, commit, theirs, held, around.deploys)
    if failed := next((seen for seen in live if not seen.passed and not (held or around.deploys)), None):
        job.ticket()
        return job.journal.append(SentBack(ticket=job.id, by=LINE, headline=failed.text, detail=failed.detail))
    flags = [
        *flags_of_diff(files, roles, around, ticket.card.files),
        *flags_of_runs(ticket, checked, examined, reviewed),
    ]
    models = [run.model for run in views.runs(job.journal, ticket=job.id)]
    cost = views.spend(job.journal, ticket=job.id)
    chain = decisions_in(job.lanes.vault).chain(ticket.card.decision) if ticket.card.decision else []
    evidence = Evidence(
        base=base,
        branch=branch_of(job.id),
        pushed=not held,
        held=held,
        why="\n".join(f"{label(one)} {one.title}" for one in chain),
        into=mirror.product.base,
        files=mirror.changes(base, commit),
        lines=lines_to_read(files, roles),
        labels=list(ticket.card.labels),
        checks=checked.results,
        unchecked=[criterion.text for criterion in ticket.criteria if not criterion.check],
        proof=examined.proof,
        marks=examined.marks,
        reasons=ranked(flags, ticket),
        live=live,
        review=reviewed.verdict,
        findings=reviewed.findings,
        by=built.by,
        outside=next((model.removeprefix(OUTSIDE) for model in models if model.startswith(OUTSIDE)), ""),
        summary=built.summary,
        remaining=built.remaining,
        usd=cost.usd,
        turns=cost.calls,
        unpriced_calls=cost.unpriced_calls,
    )
    return _ask(job, ticket, commit, evidence)


def _push(
    job: Job, ticket: Ticket, commit: str, theirs: str | None, held: str, deploys: Sequence[str]
) -> list[Sighting]:
    """What was seen of it live, or why nothing was."""
    mirror, live = job.trees.mirror, job.trees.config.live
    if not held:
        with turn_on_stage(job):
            if theirs != commit:
                mirror.push(commit, branch_of(job.id), expected=theirs)
            job.journal.append(Pushed(ticket=job.id, commit=commit))
            if not deploys:
                return see_preview(job, ticket, commit, mirror.fork_point(commit))
    why = f"it changes {deploys[0]}, which staging runs" if deploys else "it was not pushed"
    return [Sighting(stage="preview", passed=False, text=f"not tried, since {why}")] * bool(
        live.staging or live.preview
    )


def _ask(job: Job, ticket: Ticket, commit: str, evidence: Evidence) -> None:
    request = RequestOpened(
        ticket=job.id,
        kind="merge",
        cause=f"merge:{job.id}:{commit}",
        title=ticket.card.title,
        commit=commit,
        digest=ticket.digest,
        path=ticket.card.path,
        flags=list(dict.fromkeys(flag.name for flag in evidence.reasons)),
        evidence=evidence,
    )
    job.trees.mirror.pin(commit)
    with job.lanes.vault.locked():
        job.ticket()
        _slice(job, ticket, evidence.remaining)
        note = f"{len(evidence.files)} {'file' if len(evidence.files) == 1 else 'files'}, checks green"
        if (back := progress_of(job.journal, job.id).sent_back) and evidence.by != OPERATOR:
            note += f" after rework ({back.headline})"
        job.lanes.move(ticket.card, "review", LINE if evidence.by == OPERATOR else "developer", note, opens=request)
        # At once, so that nobody is notified of a request that a rule settles.
        apply_rules(job.journal, job.trees.config)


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
            "source": ticket.source,
        }
        job.lanes.add(
            f"{first.title[:280]} (part {number})", f"Left over from {job.id}:\n\n{remaining}", fields, "developer"
        )
