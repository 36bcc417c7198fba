"""Asking the operator before a built change is checked, when its set-up needs the network."""

from shiftline.agents.stops import NeedsOperator
from shiftline.agents.tools.operator import setup_action
from shiftline.evidence.kinds.packages import changes_packages
from shiftline.evidence.packages.resolving import resolution_of
from shiftline.journal.events import LINE, Built, SentBack, SetupApproved
from shiftline.journal.packages import headline
from shiftline.pipeline.job import Job
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.requests.types.dependency import Dependency, dependency_requests
from shiftline.sandbox.base import Tree
from shiftline.trees.dependencies import inherited_setup, with_manifests_of
from shiftline.trees.inputs import setup_for_tree
from shiftline.trees.installing import installation_in
from shiftline.trees.manifests import is_manifest
from shiftline.trees.package_managers import lock_command


def added_packages(job: Job, change: Change) -> list[str]:
    """The manifests that set-up reads, and in which the change names packages or versions that are not approved."""
    if not job.config.product.setup:
        return []
    setup = setup_for_tree(job.mirror, change.head, job.setup_for(change.base))
    files = read_change(job.mirror.git, setup, change.head)
    paths = [file.path for file in files if is_manifest(job.config.product, file.path) and _names_packages(file)]
    return read_by_setup(job, setup, paths)


def read_by_setup(job: Job, setup: str, paths: list[str]) -> list[str]:
    """Those of `paths` that set-up reads on the commit `setup`."""
    if not (paths and job.config.product.setup):
        return []
    with job.trees.laid_out(setup, setup, job.cancelled) as tree:
        installation = installation_in(tree)
    known = job.mirror.listing(setup)
    assert installation
    return [path for path in paths if installation.reads.step_for(path, is_new=path not in known) is not None]


def ask_for_setup(job: Job, change: Change, paths: list[str]) -> SentBack:
    """Raise `NeedsOperator` to ask for set-up. Returns a `SentBack` if that was refused or has failed already."""
    mirror = job.mirror
    base = inherited_setup(job.mirror, job.journal, change.base)
    approved = [file.path for file in mirror.changes(base, job.setup_for(change.base))]
    commit = with_manifests_of(job.config, job.mirror, job.id, base, change.head, [*approved, *paths]) or base
    manifests = mirror.git.resolve(commit, "tree") or ""
    cause = f"manifests:{job.id}:{manifests}:{job.last_at(Built)}"
    for request, asked in dependency_requests(job.journal, job.id, state="closed"):
        if request.verdict == "rejected" and asked.packages == manifests:
            detail = f"{request.reply}\n\nDo the work without that change to {', '.join(paths)}."
            return SentBack(ticket=job.id, by=LINE, headline="the operator rejected its packages", detail=detail)
        if request.verdict == "approved" and request.asks.cause == cause and request.outcome != "void":
            return SentBack(
                ticket=job.id, by=LINE, headline="its packages could not be installed", detail=request.result
            )
    resolution = resolution_of(job.trees, job.ticket(), base, job.setup_for(change.base), commit, job.cancelled)
    locking = "" if resolution.commit else lock_command(job.config, job.mirror, base, commit)
    title = headline(resolution.report.changes) or f"Run set-up with the changed {', '.join(paths[:3])}"
    listed = "\n".join(paths)
    raise NeedsOperator(
        Dependency(
            ticket=job.id,
            packages=manifests,
            cause=cause,
            title=f"{title} for: {job.card.title}"[:200],
            detail=f"The change cannot be checked until set-up has run with the network on these files:\n{listed}",
            action=setup_action(job.config, job.trees.sandbox.inside(Tree(job.trees.state)), locking),
            base=base,
            commit=commit,
            resolution=resolution,
        )
    )


def with_lock_files(job: Job, change: Change) -> Change | None:
    """The change with the lock files that its approved request has written since it was built, if there are any."""
    mirror = job.mirror
    approvals = job.journal.events(SetupApproved, ticket=job.id, after=job.last_at(Built))
    asked = [dependency for _, dependency in dependency_requests(job.journal, job.id)]
    if not (approvals and asked):
        return None
    approved = approvals[-1]
    written = mirror.changes(asked[-1].commit, approved.commit)
    if not written:
        return None
    tree = mirror.git.tree_with(
        change.head, {file.path: mirror.git.blob(approved.commit, file.path) for file in written}
    )
    message = f"{mirror.commits.chore_subject(job.id, 'lock the approved packages')}\n\n{job.ticket().trailers}"
    return Change(change.base, mirror.commits.create(tree, [change.head], message))


def _names_packages(file: File) -> bool:
    adds = any(file.code(hunk, "+") for hunk in file.hunks)
    return adds and changes_packages(file)
