"""New packages for one ticket. With the network, set-up sees only the base and files that the operator approved."""

from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.ecosystems import LOCK_FILES
from shiftline.journal import views
from shiftline.journal.events import Merged, SetupApproved
from shiftline.journal.store import Journal
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror
from shiftline.repo.submodules import gitlinks
from shiftline.sandbox.files import FileRefused, Files
from shiftline.trees.clean import clean_tree
from shiftline.trees.installing import SetupFailed, installer
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_manifest
from shiftline.trees.package_managers import files_created_beside, manager_for
from shiftline.trees.registries import NO_REPOSITORIES
from shiftline.trees.workspace import Workspace, find_workspace


def propose_manifests(workspace: Workspace, base: str) -> str | None:
    """`base` with the workspace's manifests and submodules, as a commit; None if none differs."""
    work = workspace.propose(f"{workspace.ticket}: work in progress")
    return with_manifests_of(workspace.trees.config, workspace.trees.mirror, workspace.ticket, base, work)


def with_manifests_of(
    config: Config, mirror: Mirror, ticket: str, base: str, work: str, also: Collection[str] = ()
) -> str | None:
    """`base` with the manifests, submodules and `also` paths of `work`, as a commit; None if none differs."""
    wanted = {*also, ".gitmodules", *gitlinks(mirror.git, work), *gitlinks(mirror.git, base)}
    changed = [change.path for change in mirror.changes(base, work)]
    paths = [path for path in changed if path in wanted or is_manifest(config.product, path)]
    blobs, modes = mirror.git.files_as_in(work, paths)
    return commit_manifests(mirror, ticket, base, blobs, modes) if blobs else None


def changes_submodules(mirror: Mirror, base: str, commit: str) -> bool:
    git = mirror.git
    same_addresses = git.blob(base, ".gitmodules") == git.blob(commit, ".gitmodules")
    return not same_addresses or gitlinks(git, base) != gitlinks(git, commit)


def lock_files(mirror: Mirror, commit: str) -> list[str]:
    return [path for path in mirror.listing(commit) if any(map(PurePosixPath(path).match, LOCK_FILES))]


def install(
    trees: Trees, ticket: str, base: str, commit: str, cancelled: Callable[[], bool], *, locking: str, resolved: str
) -> str:
    """Run set-up on approved manifests, after `locking` if one is given. Returns the commit that it ran on.

    `resolved` is `commit` with the lock files that were written before the approval, if they were.
    """
    asked, commit = commit, resolved or (_run_locking(trees, base, commit, locking, cancelled) if locking else commit)
    before = trees.mirror.submodules.of(base, base)
    for module in trees.mirror.submodules.of(commit, commit, retry=True):
        if module.problem and module.commit not in (old.commit for old in before if old.problem):
            raise SetupFailed("", f"The submodule {module.path} is not available. {module.problem}")
    with clean_tree(trees, commit, commit, cancelled):
        pass
    if workspace := find_workspace(trees, ticket):
        for path in (change.path for change in trees.mirror.changes(asked, commit)):
            file = Files(workspace.tree.repo, workspace.tree.repo).locate(path)
            if file.exists() and not file.is_file():
                raise FileRefused(f"{path} is not a regular file.")
            file.write_bytes(trees.mirror.git.read(f"{commit}:{path}") or b"")
    return commit


def locked_without_code(
    trees: Trees, base: str, commit: str, command: str, paths: Collection[str], cancelled: Callable[[], bool]
) -> str:
    """Run a command of the package managers of `paths`, which are set to run no package's code. Returns its commit."""
    managers = [manager for path in paths if (manager := manager_for(trees.config, trees.mirror, base, path))]
    if unsafe := next((manager for manager in managers if not manager.without_code), None):
        raise SetupFailed("", f"{unsafe.program} may run a package's code in order to resolve it")
    settings = dict.fromkeys(manager.without_code for manager in managers)
    return _run_locking(trees, base, commit, command, cancelled, "\n".join([NO_REPOSITORIES, *settings]))


def _run_locking(
    trees: Trees, base: str, commit: str, command: str, cancelled: Callable[[], bool], settings: str = ""
) -> str:
    """`commit` with the manifests and lock files that the command changes. Whatever else it writes is thrown away."""
    mirror = trees.mirror
    paths = [path for path in mirror.listing(commit) if is_manifest(trees.config.product, path)]
    paths += [created for path in paths for created in files_created_beside(path)]
    with trees.laid_out(commit, base, cancelled) as tree:
        # With CI set, some package managers refuse to change a lock file.
        result = trees.sandbox.run(tree, installer(trees.sandbox, f"unset CI\n{settings}\n{command}", cancelled))
        if not result.ok:
            raise SetupFailed("", f"`{command}` failed ({result.ending}).", result.output)
        files = Files(tree.repo, tree.repo)
        written = {path: file.read_bytes() for path in paths if (file := files.locate(path)).is_file()}
    changed = {path: data for path, data in written.items() if mirror.git.store(data) != mirror.git.blob(commit, path)}
    for path, data in changed.items():
        known = trees.secrets.found_in(mirror.text(commit, path) or "")
        if trees.secrets.found_in(data.decode(errors="replace")) - known:
            raise SetupFailed("", f"`{command}` wrote a secret to {path}.")
    blobs = {path: mirror.git.store(data) for path, data in changed.items()}
    return commit_manifests(mirror, "locked", commit, blobs) if blobs else commit


def setup_for(mirror: Mirror, journal: Journal, ticket: str, base: str) -> str:
    """The commit that set-up runs on for this ticket's trees. `base` is what the ticket is built on."""
    return with_approved_manifests(mirror, journal, ticket, inherited_setup(mirror, journal, base))


def inherited_setup(mirror: Mirror, journal: Journal, base: str) -> str:
    """The real base, with the approved manifests of the unmerged tickets in `base`, and none of their code."""
    real = mirror.real_base(base)
    built = views.builder_of(journal, base) if real != base else None
    if not (built and built.base != base):
        return real
    return setup_for(mirror, journal, built.ticket or "", built.base)


def with_approved_manifests(mirror: Mirror, journal: Journal, ticket: str, base: str) -> str:
    entries = journal.entries([SetupApproved, Merged], ticket=ticket, last=1)
    if not (entries and isinstance(approved := entries[0].event, SetupApproved)):
        return base
    if mirror.git.is_ancestor(approved.commit, base):
        return base
    if approved.base == base and mirror.git.is_ancestor(base, approved.commit):
        return approved.commit
    tree, conflicts = Change(approved.base, approved.commit).applied_to(mirror, base)
    if conflicts or not mirror.changes(base, tree):
        return base
    return mirror.commit(tree, [base], f"{ticket}: approved manifests")


def commit_manifests(
    mirror: Mirror, ticket: str, parent: str, blobs: Mapping[str, str | None], modes: dict[str, str] | None = None
) -> str:
    commit = mirror.commit(mirror.git.tree_with(parent, blobs, modes), [parent], f"{ticket}: manifests")
    mirror.pin(commit)
    return commit
