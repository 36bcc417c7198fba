"""Asking for a spec's packages before anything is built, and committing the resulting manifests."""

import hashlib
from collections.abc import Sequence

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import LookAgain, Rejected
from shiftline.agents.tools.operator import outcome_of, setup_action
from shiftline.ecosystems.common.packages import CannotAdd, Package
from shiftline.journal.events import SetupApproved
from shiftline.merging.changes import replace_branch
from shiftline.pipeline.job import Job
from shiftline.repo.change import Change
from shiftline.requests.types.dependency import Dependency, dependency_requests
from shiftline.trees.dependencies import commit_manifests, inherited_setup, with_approved_manifests
from shiftline.trees.package_managers import plan_addition
from shiftline.trees.workspace import find_workspace
from shiftline.vault.tickets import Ticket


def demand_packages(job: Job, run: AgentRun, base: str, packages: Sequence[Package]) -> None:
    """Ask the operator for the packages, and return once they are installed. A refusal raises `LookAgain`."""
    base = inherited_setup(job.mirror, job.journal, base)
    if not packages:
        # Undo an earlier hand-off's packages, so that checks cannot pass with one that no manifest lists.
        if _approved(job, base) != base and not _has_work(job):
            job.journal.append(SetupApproved(ticket=job.id, commit=base, base=base))
        return
    wanted = hashlib.sha256(repr(sorted(map(str, packages))).encode()).hexdigest()[:16]
    settled = dependency_requests(job.journal, job.id, state="closed")
    installed = [asked for request, asked in settled if request.verdict == "approved" and request.outcome == "done"]
    if installed and installed[-1].packages == wanted and _approved(job, base) != base:
        return
    for request, asked in settled:
        if request.verdict == "rejected" and (asked.packages, asked.run) == (wanted, run.id):
            raise LookAgain(f"The operator rejected these packages: {request.reply}\nPlan the work without them.")
    decided = run.record.decision(_request(job, run, base, packages, wanted))
    if decided.outcome != "done":
        raise LookAgain(f"The packages were approved, but they are not installed.\n{outcome_of(job.journal, decided)}")


def put_manifests_on_branch(job: Job, ticket: Ticket, base: str) -> list[str]:
    """Make the approved manifests and lock files part of the ticket's change. Returns their paths."""
    mirror = job.mirror
    inherited = inherited_setup(job.mirror, job.journal, base)
    approved = _approved(job, inherited)
    blobs = {file.path: mirror.git.blob(approved, file.path) for file in mirror.changes(inherited, approved)}
    if workspace := find_workspace(job.trees, job.id):
        workspace.save_to_branch()
    parent = mirror.tip(job.id) or base
    tree, conflicts = Change(inherited, approved).applied_to(mirror, parent)
    if conflicts:
        tree = mirror.git.tree_with(tree, {path: blobs.get(path) for path in conflicts})
    if mirror.changes(parent, tree):
        message = f"{mirror.commits.chore_subject(job.id, 'add the approved packages')}\n\n{ticket.trailers}"
        replace_branch(job.trees, job.id, mirror.commits.create(tree, [parent], message))
    return list(blobs)


def _approved(job: Job, base: str) -> str:
    return with_approved_manifests(job.mirror, job.journal, job.id, base)


def _has_work(job: Job) -> bool:
    return bool(job.mirror.tip(job.id) or find_workspace(job.trees, job.id))


def _request(job: Job, run: AgentRun, base: str, packages: Sequence[Package], digest: str) -> Dependency:
    if not job.config.product.setup:
        raise Rejected("This product has no set-up command, so no package can be installed.")
    # Work that was built already keeps the packages that were approved for it.
    start = _approved(job, base) if _has_work(job) else base
    try:
        addition = plan_addition(job.config, job.mirror, start, packages)
    except CannotAdd as error:
        raise Rejected(str(error)) from None
    blobs = {path: job.mirror.git.store(text) for path, text in addition.edited.items()}
    listed = "\n".join(map(str, packages))
    return Dependency(
        ticket=job.id,
        cause=f"packages:{job.id}:{digest}:{run.record.call}",
        packages=digest,
        run=run.id,
        title=f"Add {', '.join(package.name for package in packages)} for: {job.card.title}"[:200],
        detail=f"The spec needs these packages, and whatever they depend on:\n{listed}",
        by=run.agent.name,
        action=setup_action(job.config, run.tree.files.inside, addition.command),
        base=base,
        commit=commit_manifests(job.mirror, job.id, start, blobs) if blobs else start,
    )
