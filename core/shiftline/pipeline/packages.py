"""Asking for a spec's packages before anything is built, and committing the resulting manifests."""

import hashlib
from collections.abc import Sequence

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import LookAgain, Rejected
from shiftline.agents.tools.operator import outcome_of, setup_action
from shiftline.ecosystems.common.packages import ADD_BY_HAND, CannotAdd, Package
from shiftline.ecosystems.locks import numbers
from shiftline.evidence.kinds.packages import installed_words
from shiftline.evidence.packages.resolving import resolution_of
from shiftline.journal.events import SetupApproved
from shiftline.journal.packages import headline
from shiftline.merging.changes import change_ending_at, commit_onto, replace_branch
from shiftline.merging.lock_conflicts import relocked
from shiftline.pipeline.job import Job
from shiftline.repo.change import Change
from shiftline.requests.types.dependency import Dependency, dependency_requests
from shiftline.trees.dependencies import commit_manifests, inherited_setup, with_approved_manifests
from shiftline.trees.package_managers import locked_for, plan_addition, versions_of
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


def relock_unfinished_work(job: Job, ticket: Ticket, base: str) -> None:
    """Move the ticket's branch onto `base` if their lock files conflict, so that no developer has to merge those."""
    mirror = job.mirror
    if not job.journal.latest(SetupApproved, job.id) or mirror.holds_unmerged_work(base):
        return
    if workspace := find_workspace(job.trees, job.id):
        workspace.save_to_branch()
    tip = mirror.tip(job.id)
    change = change_ending_at(job.journal, mirror, job.id, tip) if tip else None
    if change and (settled := relocked(job.journal, job.trees, job.id, change, base, job.cancelled)):
        mirror.pin(change.head)
        replace_branch(job.trees, job.id, commit_onto(mirror, ticket, settled.tree, base).head)
        job.record(*settled.events)


def installed_for(job: Job, base: str) -> str:
    """A sentence with the versions that were installed for the ticket."""
    inherited = inherited_setup(job.mirror, job.journal, base)
    return installed_words(job.mirror.git, inherited, _approved(job, inherited))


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
    commit = commit_manifests(job.mirror, job.id, start, blobs) if blobs else start
    manifests = [package.manifest for package in packages]
    resolution = resolution_of(
        job.trees, job.ticket(), base, start, commit, job.cancelled, adding=addition.command, manifests=manifests
    )
    if resolution.commit:
        _refuse_other_versions(job, packages, base, resolution.commit)
    are_locked = all(
        versions_of(one.name, locked_for(job.config, job.mirror, base, one.manifest)[1]) for one in packages
    )
    names = f"{'Update' if are_locked else 'Add'} {', '.join(package.name for package in packages)}"
    listed = "\n".join(map(str, packages))
    return Dependency(
        ticket=job.id,
        cause=f"packages:{job.id}:{digest}:{run.record.call}",
        packages=digest,
        run=run.id,
        title=f"{headline(resolution.report.changes) or names} for: {job.card.title}"[:200],
        detail=f"The spec needs these packages, and whatever they depend on:\n{listed}",
        by=run.agent.name,
        action=setup_action(job.config, run.tree.files.inside, "" if resolution.commit else addition.command),
        base=base,
        commit=commit,
        resolution=resolution,
    )


def _refuse_other_versions(job: Job, packages: Sequence[Package], base: str, resolved: str) -> None:
    """Tell the planner, and not the operator, if its packages would change nothing or get another version."""
    for package in packages:
        locked = versions_of(package.name, locked_for(job.config, job.mirror, resolved, package.manifest)[1])
        wanted = numbers(package.version) if package.version.count(".") > 1 else None
        if wanted and locked and wanted not in (numbers(one.version) for one in locked):
            chosen = f"The package manager chooses {package.name} {locked[0].version}, and not {package.version}."
            raise Rejected(f"{chosen} Name that version, or else: {ADD_BY_HAND}")
    if not job.mirror.changes(base, resolved):
        raise Rejected("These packages change nothing: the product has them, as new as its manifest allows.")
